// The first kernel of attention's backward, which gathers what each query needs.
#include "kernels/attention/backward/weights.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int statistics_lanes = 4;  ///< They share a query.

/// Returns the largest of a row's addends, in powers of 2, and how many keys have it.
__device__ __forceinline__ std::pair<float, float> largest_addends(const attention& problem, const mask_bounds& bounds,
                                                                   const query_place& at) {
  float largest = no_score, count = 0;
#pragma unroll 4
  for (int key = bounds.first_for(at.position); key < bounds.end_for(at.position); ++key) {
    const float score = with_addend(0, addend_of(problem, at, key));
    count = score > largest ? 1 : score == largest ? count + 1 : count;
    largest = fmaxf(largest, score);
  }
  return {largest, count};
}

/// Returns the product of two rows. Every lane must call it, and those of a query take the columns in turns.
template <int RunsAtOnce>
__device__ __forceinline__ float product_of(const matrix_view& a, std::int64_t a_row, const matrix_view& b,
                                            std::int64_t b_row, int columns) {
  constexpr int step = statistics_lanes * run_size;
  float sum = 0;
#pragma unroll 1
  for (int first = static_cast<int>(threadIdx.x) * run_size; first < columns; first += RunsAtOnce * step) {
    const auto load = [&](const matrix_view& view, std::int64_t row) {
      return run_of<loaded_run, RunsAtOnce>([&](int i) {
        const int column = first + i * step;
        return run_place(view.data, view.type, row + column * view.column_stride, view.column_stride,
                         present_from(column, columns))
            .load();
      });
    };
    const auto of_a = load(a, a_row), of_b = load(b, b_row);
#pragma unroll
    for (int i = 0; i < RunsAtOnce; ++i) {
      const run_values x = values_of(a.type, of_a[i]), y = values_of(b.type, of_b[i]);
#pragma unroll
      for (int e = 0; e < run_size; ++e) sum += x[e] * y[e];
    }
  }
  return warp_sum(sum, statistics_lanes);
}

/// Among few keys one often has nearly all the weight. Its gradient is then a small difference, which the rounding of a
/// 16-bit output would swamp. So up to this many, delta is summed from the weights themselves.
constexpr int few_keys = 16;

__device__ __forceinline__ float delta_from_keys(const attention_gradient& problem, const mask_bounds& bounds,
                                                 const query_place& at, const query_statistics& of_query) {
  float sum = 0, total = 0;
#pragma unroll 1
  for (int key = 0; key < problem.keys; ++key) {
    const bool is_in_band = of_query.log_sum != -no_score && bounds.sees(at.position, key);
    const float addend = is_in_band ? addend_of(problem, at, key) : no_score;
    const auto with_key = [&](const matrix_view& of_queries, const matrix_view& of_keys, int columns) {
      return product_of<1>(of_queries, start_of_row(of_queries, at), of_keys,
                           start_of_row(of_keys, at.batch, problem.kv.head_of(at.head), key),
                           addend != no_score ? columns : 0);
    };
    const float score = with_key(problem.query, problem.kv.key, problem.head_dim) * problem.scale;
    const float diff_weight = with_key(problem.diff_output, problem.kv.value, problem.value_dim);
    const float weight = fast_exp2(with_addend(score, addend) - of_query.log_sum);
    if (weight != 0) sum += weight * diff_weight, total += weight;
  }
  return total != 0 ? sum / total : 0;
}

__global__ void __launch_bounds__(statistics_lanes* attention_gradient::step, 4)
    gather_query_statistics(const GANTRY_GRID_CONSTANT attention_gradient given) {
  const attention_gradient& problem = in_place(&given);
  const std::int64_t index = team_index();
  const launch_order order(problem.runs_beside_previous);
  if (index == 0 && threadIdx.x == 0) *problem.progress = {};
  if (index >= problem.all_statistics()) return;
  const query_place at = problem.place_at(index, problem.padded_queries());
  for (int i = static_cast<int>(threadIdx.x); problem.query_sums != nullptr && i < problem.summed_columns() / 4;
       i += statistics_lanes)
    store_pack_for_reuse(problem.sums_of(index) + i, {});
  const mask_bounds bounds = problem.bounds_of(at.batch);
  const bool sees_keys = bounds.sees_any(at.position);
  const float log_sum_exp =
      sees_keys ? static_cast<const float*>(problem.log_sum_exp.data)[start_of_row(problem.log_sum_exp, at)] : no_score;
  const float delta = product_of<2>(problem.output, start_of_row(problem.output, at), problem.diff_output,
                                    start_of_row(problem.diff_output, at), sees_keys ? problem.value_dim : 0);

  query_statistics found{fmaf(log_sum_exp, 0, log_sum_exp * log2_e), 0, 0};  // An overflow must not pass for no keys.
  if (log_sum_exp == no_score) {
    found.log_sum = -no_score;
  } else if (log_sum_exp < -0x1p29f && problem.mask.addends.exists()) {
    const auto [largest, count] = largest_addends(problem, bounds, at);
    found = {largest, 0, log2f(count)};
  }
  const attention_variant& variant = problem.variant;
  if (variant.drops()) found.drawn = variant.draw_for(at);
  found.delta = problem.keys <= few_keys && problem.output.type.bits == 16 && !variant.changes_scores() &&
                        !variant.drops() && !variant.sinks.exists()
                    ? delta_from_keys(problem, bounds, at, found)
                    : delta;
  if (log_sum_exp == no_score) found.delta = 0;  // Those loads did not wait for this one.
  if (threadIdx.x == 0) problem.statistics[index] = found;
}

constexpr int sink_threads = 512;

/// A sink is a key whose value is 0. A block takes one head.
__global__ void __launch_bounds__(sink_threads)
    differentiate_sinks(const GANTRY_GRID_CONSTANT attention_gradient given) {
  const attention_gradient& problem = in_place(&given);
  const auto head = static_cast<int>(blockIdx.x);
  wait_and_allow_next_launch();
  const float sink = problem.variant.sink_of(head);
  double sum = 0;
  for (int batch = 0; batch < problem.batches; ++batch) {
    for (int query = static_cast<int>(threadIdx.x); query < problem.queries; query += sink_threads) {
      const query_statistics& own = problem.statistics[problem.statistics_of(batch, head) + query];
      sum -= exp2f(sink - own.log_sum) * own.delta;
    }
  }
  sum = block_reduce(sum, 0.0, [](double own) { return warp_sum(own); });
  if (threadIdx.x == 0) problem.diff_sinks.store(head, 0, static_cast<float>(sum));
}

bound_launch<attention_gradient> plan_sink_gradients(const attention_gradient& shape) {
  return {config(grid(shape.heads), block(sink_threads)), differentiate_sinks, std::identity()};
}

bound_launch<attention_gradient> plan_query_statistics(const attention_gradient& shape) {
  return {blocks_along_yz(std::max<std::int64_t>(shape.all_statistics() / attention_gradient::step, 1),
                          block(statistics_lanes, attention_gradient::step)),
          gather_query_statistics, std::identity()};
}

}  // namespace gantry::detail
