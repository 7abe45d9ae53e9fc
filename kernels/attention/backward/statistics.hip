// The first kernel of attention's backward, which gathers what each query needs.
#include "kernels/attention/backward/weights.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int statistics_lanes = 8;  ///< They share a query.

/// Returns the largest of a row's addends, in powers of 2, and how many keys have it.
__device__ __forceinline__ std::pair<float, float> largest_addends(const attention& problem, const mask_bounds& bounds,
                                                                   const query_place& at) {
  const matrix_view& mask = problem.mask.addends;
  float largest = no_score, count = 0;
#pragma unroll 4
  for (int key = bounds.first_for(at.position); key < bounds.end_for(at.position); ++key) {
    const float score = with_addend(0, addend_at(mask, start_of_row(mask, at) + key * mask.column_stride));
    count = score > largest ? 1 : score == largest ? count + 1 : count;
    largest = fmaxf(largest, score);
  }
  return {largest, count};
}

__global__ void __launch_bounds__(statistics_lanes * 32)
    gather_query_statistics(const GANTRY_GRID_CONSTANT attention_gradient given) {
  const attention_gradient& problem = in_place(&given);
  const std::int64_t index = team_index();
  wait_and_allow_next_launch();
  if (index == 0 && threadIdx.x == 0) *problem.is_spoiled = 0;
  if (index >= problem.statistics_of(problem.batches, 0)) return;
  const auto head = static_cast<int>(index / problem.padded_queries());
  const query_place at{head / problem.heads, head % problem.heads, static_cast<int>(index % problem.padded_queries())};
  const mask_bounds bounds = problem.bounds_of(at.batch);
  const bool sees_keys = bounds.sees_any(at.position);
  const float log_sum_exp =
      sees_keys ? static_cast<const float*>(problem.log_sum_exp.data)[start_of_row(problem.log_sum_exp, at)] : no_score;

  float delta = 0;
#pragma unroll 2
  for (int column = static_cast<int>(threadIdx.x) * run_size; sees_keys && column < problem.value_dim;
       column += statistics_lanes * run_size) {
    const auto load = [&](const matrix_view& view) {
      return run_place(view.data, view.type, start_of_row(view, at) + column * view.column_stride, view.column_stride,
                       present_from(column, problem.value_dim))
          .load();
    };
    const loaded_run first = load(problem.output), second = load(problem.diff_output);
    const run_values output = values_of(problem.output.type, first), diff = values_of(problem.diff_output.type, second);
#pragma unroll
    for (int e = 0; e < run_size; ++e) delta += output[e] * diff[e];
  }
  delta = warp_sum(delta, statistics_lanes);
  if (threadIdx.x != 0) return;

  query_statistics found{fmaf(log_sum_exp, 0, log_sum_exp * log2_e), delta,
                         0};  // An overflow must not pass for no keys.
  if (log_sum_exp == no_score) {
    found = {-no_score, 0, 0};
  } else if (log_sum_exp < -0x1p29f && problem.mask.addends.exists()) {
    const auto [largest, count] = largest_addends(problem, bounds, at);
    found = {largest, delta, log2f(count)};
  }
  problem.statistics[index] = found;
}

bound_launch<attention_gradient> plan_query_statistics(const attention_gradient& shape) {
  return {blocks_along_yz(std::max<std::int64_t>(shape.statistics_of(shape.batches, 0) / 32, 1),
                          block(statistics_lanes, 32)),
          gather_query_statistics, std::identity()};
}

}  // namespace gantry::detail
