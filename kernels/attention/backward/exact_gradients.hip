// The fast kernels multiply what is hidden by a weight of 0, which leaves a NaN if it is not finite. This kernel
// follows them, and computes each row that is not finite again: in f64, and without reading what is hidden from it.
#include "kernels/attention/backward/weights.hpp"
#include "kernels/core/dependent_launch.hpp"

namespace gantry::detail {

constexpr int repairing_threads = 256;

enum class gradient_kind { query, key, value };

/// Returns the factor of one query and one key in that gradient, which is 0 if the key is hidden.
__device__ __forceinline__ double exact_factor(const attention_gradient& problem, const mask_bounds& bounds,
                                               gradient_kind kind, const query_place& at, int key) {
  if (!bounds.sees(at.position, key)) return 0;
  const float addend = addend_of(problem, at, key);
  const query_statistics statistics = problem.statistics[problem.statistics_of(at.batch, at.head) + at.position];
  if (addend == no_score || statistics.log_sum == -no_score) return 0;

  const auto [score, slope] = exact_varied_score(problem, bounds, at, key);
  const double weight =
      exp2f((with_addend(static_cast<float>(score), addend) - statistics.log_sum) - statistics.log_count);
  const double kept = problem.variant.keeps(statistics.drawn, key) ? problem.variant.output_scale : 0;
  if (kind == gradient_kind::value || weight == 0) return weight * kept;
  const double diff_weight =
      kept == 0 ? 0 : kept * exact_product(problem, problem.diff_output, at, problem.kv.value, key, problem.value_dim);
  return weight * (diff_weight - statistics.delta) * slope * (problem.scale / log2_e);
}

/// A warp takes one row. Each lane finds the factor of one of 32 other rows, and then sums them all in its own column.
__device__ __forceinline__ void repair_row(const attention_gradient& problem, gradient_kind kind,
                                           const query_place& own) {
  const bool owns_key = kind != gradient_kind::query;
  const matrix_view& to = !owns_key                    ? problem.diff_query
                          : kind == gradient_kind::key ? problem.diff_key
                                                       : problem.diff_value;
  const matrix_view& from = !owns_key                    ? problem.kv.key
                            : kind == gradient_kind::key ? problem.query
                                                         : problem.diff_output;
  const int columns = kind == gradient_kind::value ? problem.value_dim : problem.head_dim;
  const int lane = static_cast<int>(threadIdx.x) % warp_size(), heads = owns_key ? problem.kv.group : 1;
  const int first_head = owns_key ? own.head * heads : problem.kv.head_of(own.head);
  const mask_bounds bounds = problem.bounds_of(own.batch);

#pragma unroll 1
  for (int column = lane; column - lane < columns; column += warp_size()) {
    const std::int64_t place = start_of_row(to, own) + column * to.column_stride;
    const bool is_spoiled = column < columns && !std::isfinite(scalar_access{to.type}.load(to.data, place));
    double sum = 0;
    // A sum that is rightly NaN stays so, and the warp stops once it has no other.
    for (int head = first_head; head < first_head + heads; ++head) {
#pragma unroll 1
      for (int first = owns_key ? bounds.first_query : bounds.first_key;
           first < (owns_key ? bounds.queries : bounds.keys) && __any(is_spoiled && !std::isnan(sum)) != 0;
           first += 32) {
        const int other = first + lane % 32;
        const double own_factor =
            exact_factor(problem, bounds, kind, owns_key ? query_place{own.batch, head, other} : own,
                         owns_key ? own.position : other);
#pragma unroll 1
        for (int i = 0; i < 32; ++i) {
          const double factor = broadcast_among_32(own_factor, i);
          if (factor != 0 && is_spoiled)
            sum += factor * element_of(from, start_of_row(from, own.batch, head, first + i), column);
        }
      }
    }
    if (is_spoiled) scalar_access{to.type}.store_element(to.data, place, static_cast<float>(sum));
  }
}

__global__ void __launch_bounds__(repairing_threads)
    repair_gradients(const GANTRY_GRID_CONSTANT attention_gradient given) {
  const attention_gradient& problem = in_place(&given);
  wait_and_allow_next_launch();
  if (problem.progress->is_spoiled == 0) [[likely]]
    return;
  const grid_group grid = this_grid();
#pragma unroll 1
  for (const gradient_kind kind : {gradient_kind::query, gradient_kind::key, gradient_kind::value}) {
    const int heads = kind == gradient_kind::query ? problem.heads : problem.key_heads();
    const int rows = kind == gradient_kind::query ? problem.queries : problem.keys;
    for (std::int64_t row = grid.thread_rank() / warp_size(); row < std::int64_t{problem.batches} * heads * rows;
         row += grid.thread_count() / warp_size()) {
      const auto head = static_cast<int>(row / rows);
      const auto position = static_cast<int>(row % rows);
      const sequence_offsets& packed =
          kind == gradient_kind::query ? problem.mask.query_offsets : problem.mask.key_offsets;
      repair_row(problem, kind, {packed.exist() ? packed.sequence_of(position) : head / heads, head % heads, position});
    }
  }
}

bound_launch<attention_gradient> plan_gradient_repair() {
  return {config(grid(2 * capabilities().multiprocessors), block(repairing_threads)), repair_gradients,
          std::identity()};
}

}  // namespace gantry::detail
