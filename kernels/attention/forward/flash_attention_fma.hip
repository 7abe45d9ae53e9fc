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
  wait_and_allow_next_launch();
  const grouped_rows tile(problem, static_cast<int>(index_along_yz()), side);
  const auto place_of = [&](int row) { return tile.place_of(problem, fma_tiles::row_of(row)); };
  const mask_bounds bounds = problem.bounds_of(tile.batch);
  const fma_tiles::source queries(problem.query, problem.head_dim, tile.count(problem, bounds, side),
                                  [&](int row) { return start_of_row(problem.query, tile.place_of(problem, row)); });
  const key_range seen = tile.keys_seen(problem, bounds, side),
                  plain = problem.plain_keys(bounds, tile.place_of(problem, 0).position,
                                             tile.place_of(problem, side - 1).position);
  std::uint32_t spoiled_rows = 0;
#pragma unroll 1
  for (int first_column = 0; first_column < problem.value_dim; first_column += fma_tiles::most_columns) {
    online_softmax<fma_tiles> softmax(1);
    fma_tiles::sums<> sums = {};
#pragma unroll 1
    for (int first_key = seen.first; first_key < seen.end; first_key += side) {
      const auto rows_of = [&](const matrix_view& view, int head_dim) {
        return fma_tiles::source(view, head_dim, seen.end - first_key, [&](int row) {
          return problem.kv.row_of(view, tile.batch, tile.key_head, first_key + row);
        });
      };
      for (int key = fma_tiles::lane(); problem.kv.table.exists() && key < min(seen.end - first_key, side);
           key += fma_tiles::lanes) {
        if (problem.kv.lacks_page(tile.batch, first_key + key)) softmax.spoil();
      }
      fma_tiles::scores scores;
      fma_tiles::multiply(scores, queries, rows_of(problem.kv.key, problem.head_dim));
      // Scaled first, the largest weight is exactly 1.
      scale_scores<fma_tiles>(scores, problem, bounds, first_key, place_of);
      if (problem.mask.addends.exists()) add_addends<fma_tiles>(scores, problem, first_key, place_of);
      if (!plain.holds(first_key, side)) apply_bounds<fma_tiles>(scores, problem, bounds, first_key, place_of);
      online_softmax<fma_tiles>::shrink(sums, softmax.fold(scores));
      if (problem.variant.drops())
        drop_weights<fma_tiles>(scores, problem, first_key, draws_for<fma_tiles>(problem, place_of));
      fma_tiles::accumulate(sums, scores, rows_of(problem.kv.value, problem.value_dim), first_column);
    }

#pragma unroll
    for (int row = 0; row < fma_tiles::rows; ++row) {
      const query_place at = place_of(row);
      const normaliser normalised(softmax.total(row, sums), softmax.row_maximum(row), problem, bounds, at);
      if (normalised.is_spoiled) spoiled_rows |= 1u << fma_tiles::row_of(row) % 32;
      if (at.position >= bounds.stored_queries || normalised.is_spoiled) continue;
      fma_tiles::store(sums, row, problem.output, start_of_row(problem.output, at), first_column, problem.value_dim,
                       normalised);
      if (fma_tiles::lane() == 0) normalised.store_log_sum_exp(problem, at);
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
