// BLAS's scalars, vectors and matrices, as kernels take them, and the checks on the way there.
#pragma once

#include <gantry/blas/types.hpp>

#include <algorithm>

#include "kernels/core/checks.hpp"
#include "kernels/core/coefficient.hpp"

namespace gantry::detail {

inline coefficient checked_coefficient(const checks& require, const char* field, blas::scalar given) {
  if (!given.is_on_device()) return {static_cast<float>(given.value()), nullptr};
  return {0, static_cast<const float*>(require.pointer(field, given.address(), data_type::f32))};
}

/// Where a vector's elements lie, in elements from its pointer.
struct vector_steps {
  std::int64_t first = 0, stride = 1;

  [[nodiscard]] constexpr std::int64_t at(std::int64_t i) const { return first + i * stride; }
};

inline vector_steps checked_steps(const checks& require, const char* field, std::int64_t increment, std::int64_t n) {
  require.reach(field, increment, n);
  return {increment < 0 && n > 0 ? (1 - n) * increment : 0, increment};
}

inline bool checked_transpose(const checks& require, const char* field, blas::op given) {
  if (given != blas::op::none && given != blas::op::transpose && given != blas::op::conjugate_transpose) {
    require.refuse(field, " = ", static_cast<int>(given), " is not an op; use none, transpose or conjugate_transpose");
  }
  return given != blas::op::none;
}

inline void check_leading_dimension(const checks& require, const char* field, std::int64_t value, std::int64_t rows,
                                    std::int64_t columns) {
  if (const std::int64_t least = std::max<std::int64_t>(rows, 1); value < least) {
    require.refuse(field, " = ", value, " is less than the ", rows,
                   " rows of its matrix as it is stored; use at least ", least);
  }
  require.reach(field, value, columns);
}

/// output = product + beta output, where a beta of 0 leaves the output unread.
template <class Access>
__device__ __forceinline__ void blend(Access access, void* base, std::int64_t offset, float product, float beta) {
  access.store_element(base, offset, beta == 0 ? product : product + beta * access.load_element(base, offset));
}

/// The type of a one-line call: that of its first pointer that has one.
inline data_type first_type_among(input_pointer a, input_pointer b, output_pointer result) {
  for (const data_type type : {a.type, b.type, result.type}) {
    if (type != data_type::undef) return type;
  }
  return data_type::undef;
}

}  // namespace gantry::detail
