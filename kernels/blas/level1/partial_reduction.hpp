#pragma once

#include "kernels/blas/level1/reduction_rules.hpp"
#include "kernels/blas/operands.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/long_sum.hpp"

namespace gantry::detail {

/// The loads that a thread has in flight from each vector.
inline constexpr int reduction_steps = 4;

/// The terms that a thread adds plainly, before it passes their sum on to a long_sum.
inline constexpr int plain_terms = 256;

/// Computes this thread's part of a reduction, which `blocks` blocks share in contiguous chunks. Without `IsLong`, it
/// keeps one plain sum.
template <bool IsLong, class Access, class Rule>
__device__ __forceinline__ typename Rule::state partial_reduction(Access access, Rule rule, vector_operand x,
                                                                  vector_operand y, std::int64_t n, unsigned block_rank,
                                                                  unsigned blocks) {
  using raw = typename Access::raw;
  constexpr int width = Access::width;
  // The strides are 1 already, and this tells the compiler so.
  if constexpr (width > 1) x.steps.stride = y.steps.stride = 1;
  const std::int64_t step = blockDim.x * width, chunk = step * reduction_steps;

  typename Rule::state state{};
  const auto accumulate = [&](const raw& from_x, const raw& from_y, std::int64_t first, std::int64_t count) {
    const auto a = Access::widen(from_x), b = Access::widen(from_y);
#pragma unroll
    for (int e = 0; e < width; ++e) {
      if (e < count) rule.add(state, a[e], b[e], first + e);
    }
  };

  std::int64_t i = block_rank * chunk + threadIdx.x * width;
  [[maybe_unused]] long_sum<typename Rule::state, real_of<typename Access::value_type>> earlier{};
  for (unsigned chunks = 1; i + chunk - step + width <= n; i += blocks * chunk, ++chunks) {
    raw from_x[reduction_steps], from_y[reduction_steps];
#pragma unroll
    for (int s = 0; s < reduction_steps; ++s) {
      from_x[s] = access.load(x.data, x.steps.at(i + s * step));
      from_y[s] = Rule::reads_y ? access.load(y.data, y.steps.at(i + s * step)) : raw{};
    }
#pragma unroll
    for (int s = 0; s < reduction_steps; ++s) accumulate(from_x[s], from_y[s], i + s * step, width);
    if constexpr (IsLong) {
      if (chunks % (plain_terms / (reduction_steps * width)) != 0) continue;
      earlier.add(state);
      state = {};
    }
  }
  for (; i < n; i += step) {  // This loop takes the chunk in which the vectors end.
    accumulate(load_partial(access, x.data, x.steps.at(i), n - i),
               Rule::reads_y ? load_partial(access, y.data, y.steps.at(i), n - i) : raw{}, i, n - i);
  }
  return IsLong ? Rule::merge(earlier.sum, state) : state;
}

}  // namespace gantry::detail
