// BLAS's scalars, vectors and batches, as kernels take them.
#pragma once

#include "kernels/core/coefficient.hpp"
#include "kernels/core/pointer_list.hpp"

namespace gantry::detail {

/// Where a vector's elements lie, in elements from its pointer.
struct vector_steps {
  std::int64_t first = 0, stride = 1;

  [[nodiscard]] constexpr std::int64_t at(std::int64_t i) const { return first + i * stride; }
};

/// Where each batch of an operand starts.
struct batch_steps {
  std::int64_t stride = 0;
  pointer_list list;

  /// Whether every batch starts on 16 bytes if the first does.
  [[nodiscard]] bool keep_packs_aligned(element_type type) const {
    return !list.exists() && stride % type.per_pack() == 0;
  }

#if GANTRY_COMPILES_KERNELS
  [[nodiscard]] __device__ std::int64_t at(std::int64_t batch, element_type type) const {
    return batch * stride + list.offset_of(batch, type);
  }
#endif
};

struct vector_operand {
  void* data;
  vector_steps steps;  ///< With a vectorised access, the stride is 1.
  batch_steps batches{};

  template <class T>
  [[nodiscard]] constexpr T& at(std::int64_t i) const {
    return static_cast<T*>(data)[steps.at(i)];
  }

#if GANTRY_COMPILES_KERNELS
  /// An operand that a run leaves unread has no data, and no list either.
  [[nodiscard]] __device__ vector_operand in_batch(std::int64_t batch, element_type type) const {
    return {data, {steps.first + (data != nullptr ? batches.at(batch, type) : 0), steps.stride}};
  }
#endif
};

/// output = alpha sum + beta output, where a beta of 0 leaves the output unread.
template <class Access, class T>
__device__ __forceinline__ void blend(Access access, vector_operand output, std::int64_t i, T alpha, T sum, T beta) {
  const std::int64_t offset = output.steps.at(i);
  const T product = scaled(alpha, sum);
  access.store_element(output.data, offset,
                       beta == T{} ? product : product + scaled(beta, access.load_element(output.data, offset)));
}

}  // namespace gantry::detail
