// FlashAttention on plain multiply-adds, which takes any types and strides.
#include "kernels/arch/common/residency.hpp"
#include "kernels/attention/fma_tiles.hpp"
#include "kernels/attention/online_softmax.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

__global__ void __launch_bounds__(fma_tiles::threads, resident_large_blocks)
    flash_attention_fma(const GANTRY_GRID_CONSTANT attention given) {
  const attention& problem = in_place(&given);
  constexpr int side = fma_tiles::side;
  if (index_along_yz() >= grouped_rows::all_tiles(problem, side)) return;
  const grouped_rows tile(problem, static_cast<int>(index_along_yz()), side);
  const auto place_of = [&](int row) { return tile.place_of(problem, fma_tiles::row_of(row)); };
  const fma_tiles::source queries(problem.query, problem.head_dim, problem.queries * problem.kv.group - tile.first,
                                  [&](int row) { return start_of_row(problem.query, tile.place_of(problem, row)); });
  wait_and_allow_next_launch();

  const mask_bounds bounds = problem.bounds_of(tile.batch);
  const int first_query = tile.place_of(problem, 0).position, last_query = tile.place_of(problem, side - 1).position;
  const int key_end = bounds.end_for(first_query, last_query), unmasked_end = problem.unmasked_end(bounds, first_query);
  std::uint32_t spoiled_rows = 0;
#pragma unroll 1
  for (int first_column = 0; first_column < problem.value_dim; first_column += fma_tiles::most_columns) {
    online_softmax<fma_tiles> softmax(1);
    fma_tiles::sums sums = {};
#pragma unroll 1
    for (int first_key = bounds.first_for(first_query); first_key < key_end; first_key += side) {
      const auto rows_of = [&](const matrix_view& view, int head_dim) {
        return fma_tiles::source(view, head_dim, key_end - first_key,
                                 problem.kv.rows_from(view, tile.batch, tile.key_head, first_key));
      };
      fma_tiles::scores scores;
      fma_tiles::multiply(scores, queries, rows_of(problem.kv.key, problem.head_dim));
      for (float& score : scores) score *= problem.scale;  // Scaled first, the largest weight is exactly 1.
      if (first_key + side > unmasked_end) hide_scores<fma_tiles>(scores, problem, bounds, first_key, place_of);
      online_softmax<fma_tiles>::shrink(sums, softmax.fold(scores));
      fma_tiles::accumulate(sums, scores, rows_of(problem.kv.value, problem.value_dim), first_column);
    }

#pragma unroll
    for (int row = 0; row < fma_tiles::rows; ++row) {
      const query_place at = place_of(row);
      const normaliser normalised(softmax.total(row, sums), problem, bounds, at.position);
      if (normalised.is_spoiled) spoiled_rows |= 1u << fma_tiles::row_of(row) % 32;
      if (at.position >= problem.queries || normalised.is_spoiled) continue;
      fma_tiles::store(sums, row, problem.output, start_of_row(problem.output, at), first_column, problem.value_dim,
                       normalised);
      if (fma_tiles::lane() == 0) normalised.store_log_sum_exp(problem, at, softmax.row_maximum(row));
    }
  }
  warp_sync();  // A row that is spoiled may have been stored in part.
  attend_exactly(problem, spoiled_rows,
                 [&](int row) { return tile.place_of(problem, fma_tiles::row_of(0) / 32 * 32 + row); });
}

bound_launch<attention> plan_fma_attention(const attention& shape) {
  return {blocks_along_yz(grouped_rows::all_tiles(shape, fma_tiles::side), block(fma_tiles::threads)),
          flash_attention_fma, std::identity()};
}

}  // namespace gantry::detail
