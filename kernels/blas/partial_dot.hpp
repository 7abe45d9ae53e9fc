#pragma once

#include "kernels/blas/operands.hpp"
#include "kernels/core/access.hpp"

namespace gantry::detail {

/// Loads that a thread has in flight from each vector.
inline constexpr int dot_steps = 4;

struct vector_operand {
  const void* data;
  vector_steps steps;  ///< With a packed access, the stride is 1.
};

/// This thread's part of x . y, where `blocks` blocks of blockDim.x threads share the work in contiguous chunks.
template <class Access>
__device__ __forceinline__ float partial_dot(Access access, vector_operand x, vector_operand y, std::int64_t n,
                                             unsigned block_rank, unsigned blocks) {
  constexpr int width = Access::width;
  if constexpr (width > 1) x.steps.stride = y.steps.stride = 1;  // Only so that the compiler knows.
  const std::int64_t step = blockDim.x * width, chunk = step * dot_steps;

  fragment<width> sums{};
  const auto accumulate = [&](const typename Access::raw& from_x, const typename Access::raw& from_y) {
    const auto a = Access::widen(from_x), b = Access::widen(from_y);
#pragma unroll
    for (int e = 0; e < width; ++e) sums[e] += a[e] * b[e];
  };

  std::int64_t i = block_rank * chunk + threadIdx.x * width;
  for (; i + chunk - step + width <= n; i += blocks * chunk) {
    typename Access::raw from_x[dot_steps], from_y[dot_steps];
#pragma unroll
    for (int s = 0; s < dot_steps; ++s) {
      from_x[s] = access.load(x.data, x.steps.at(i + s * step));
      from_y[s] = access.load(y.data, y.steps.at(i + s * step));
    }
#pragma unroll
    for (int s = 0; s < dot_steps; ++s) accumulate(from_x[s], from_y[s]);
  }
  for (; i < n; i += step) {  // The chunk in which the vectors end.
    accumulate(load_partial(access, x.data, x.steps.at(i), n - i), load_partial(access, y.data, y.steps.at(i), n - i));
  }

  float sum = 0;
#pragma unroll
  for (const float part : sums) sum += part;
  return sum;
}

}  // namespace gantry::detail
