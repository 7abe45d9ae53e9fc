#include "kernels/attention/exact_rows.hpp"

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int exact_attention_threads = 128;

struct exact_attention {
  bool repairs;
  attention common;
};

/// A row of zeros counts too, because scores that all overflow downwards leave one. Every lane must call this.
__device__ __forceinline__ bool may_be_spoiled(const attention& problem, const query_place& at) {
  constexpr unsigned has_nonzero = 1, has_nonfinite = 2;
  const std::int64_t row = start_of_row(problem.output, at.batch, at.head, at.position);
  unsigned found = 0;
  for (int column = static_cast<int>(threadIdx.x) % warp_size(); column < problem.value_dim; column += warp_size()) {
    const float value = element_of(problem.output, row, column);
    found |= !std::isfinite(value) ? has_nonfinite : value != 0 ? has_nonzero : 0;
  }
  return union_across_warp(found) != has_nonzero;
}

/// Each warp computes one row.
__global__ void __launch_bounds__(exact_attention_threads)
    exact_attention_f64(const GANTRY_GRID_CONSTANT exact_attention given) {
  const exact_attention& problem = in_place(&given);
  const attention& common = problem.common;
  const std::int64_t row = (index_along_yz() * exact_attention_threads + threadIdx.x) / warp_size();
  if (row >= std::int64_t{common.batches} * common.heads * common.queries) return;
  wait_and_allow_next_launch();
  const query_place at = common.place_at(row, common.queries);
  if (!problem.repairs || may_be_spoiled(common, at)) attend_exactly(common, at);
}

bound_launch<attention> plan_exact_attention(const attention& shape, bool repairs) {
  const std::int64_t threads = std::int64_t{shape.batches} * shape.heads * shape.queries * capabilities().warp_size;
  return {blocks_along_yz(divide_up(threads, exact_attention_threads), block(exact_attention_threads)),
          exact_attention_f64, [=](const attention& bound) { return exact_attention{repairs, bound}; }};
}

}  // namespace gantry::detail
