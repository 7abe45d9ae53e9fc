// An operand of up to two axes, with any strides: indices, a number for each row, or a plain matrix.
#pragma once

#include <optional>

#include "kernels/core/run_walk.hpp"
#include "kernels/core/scalar_access.hpp"

namespace gantry::detail {

template <bool TakesBytes>
class run_place;

/// A single axis counts the rows. If it has no type, the operand is absent.
struct strided_matrix {
  void* data = nullptr;
  element_type type;
  std::int64_t row_stride = 0, column_stride = 0;

  strided_matrix() = default;
  strided_matrix(const tensor_layout& layout)
      : type(layout.type()), row_stride(layout.strides()[0]), column_stride(layout.strides()[1]) {}
  strided_matrix(const std::optional<tensor_layout>& layout)
      : strided_matrix(layout ? strided_matrix(*layout) : strided_matrix()) {}

  [[nodiscard]] constexpr bool exists() const { return type.bits != 0; }

  [[nodiscard]] strided_matrix bound_to(void* address) const {
    strided_matrix bound = *this;
    bound.data = address;
    return bound;
  }

  [[nodiscard]] constexpr std::int64_t offset_of(std::int64_t row, std::int64_t column) const {
    return row * row_stride + column * column_stride;
  }

  template <class T = std::int32_t>
  [[nodiscard]] constexpr T& at(std::int64_t row, std::int64_t column = 0) const {
    return static_cast<T*>(data)[offset_of(row, column)];
  }

  // These are for the working types.

  [[nodiscard]] __device__ float load(std::int64_t row, std::int64_t column = 0) const {
    return scalar_access{type}.load(data, offset_of(row, column));
  }

  __device__ void store(std::int64_t row, std::int64_t column, float value) const {
    scalar_access{type}.store_element(data, offset_of(row, column), value);
  }

  /// Returns the run from column `first` on, in a row of that many columns. It needs run_place.hpp.
  template <bool TakesBytes = false>
  [[nodiscard]] __device__ __forceinline__ run_place<TakesBytes> run(std::int64_t row, std::int64_t first,
                                                                     std::int64_t columns) const {
    return {data, type, offset_of(row, first), column_stride, present_from(first, columns)};
  }
};

}  // namespace gantry::detail
