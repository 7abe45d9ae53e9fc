// Attention's backward on plain multiply-adds, which takes any types and strides.
#include "kernels/arch/common/residency.hpp"
#include "kernels/attention/backward/weights.hpp"
#include "kernels/attention/fma_tiles.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

/// Computes a tile's gradients in the columns from `first_column` on.
template <bool OwnsKeys, int Strips>
__device__ __forceinline__ void differentiate_tile(const attention_gradient& problem, std::int64_t index,
                                                   int first_column) {
  constexpr int side = fma_tiles::side;
  const int tiles = OwnsKeys ? problem.key_tiles(side) : problem.query_tiles(side);
  const gradient_tile_of<OwnsKeys> tile(problem, static_cast<int>(index / tiles), static_cast<int>(index % tiles),
                                        side);
  const auto rows_of = [&](const matrix_view& view, int columns, int head, int first, int end) {
    return fma_tiles::source(view, columns, end - first,
                             [&](int row) { return start_of_row(view, tile.batch, head, first + row); });
  };
  const auto own_rows = [&](const matrix_view& view, int columns) {
    return rows_of(view, columns, tile.own_head, tile.first_own, OwnsKeys ? tile.bounds.keys : tile.bounds.queries);
  };
  const auto own_of = [&](int row) { return tile.first_own + fma_tiles::row_of(row); };
  const key_range inside = tile.met_by_all(tile.first_own, tile.first_own + side - 1);

  fma_tiles::sums<Strips> diff_own = {}, diff_value = {};
#pragma unroll 1
  for (int head = tile.first_head; head < tile.first_head + tile.heads; ++head) {
#pragma unroll 1
    for (int first = tile.first_other; first < tile.end_other; first += side) {
      const gradient_step step{OwnsKeys ? head : tile.own_head, first, inside.holds(first, side)};
      const query_statistics* const statistics = problem.statistics + problem.statistics_of(tile.batch, step.head);
      const auto statistics_of = [&](int i) -> const query_statistics& {
        return statistics[OwnsKeys ? first + fma_tiles::column_of(i)
                                   : min(own_of(fma_tiles::held_row(i)), problem.padded_queries() - 1)];
      };
      const auto others =
          rows_of(OwnsKeys ? problem.query : problem.kv.key, problem.head_dim, head, first, tile.end_other);
      const auto other_values =
          rows_of(OwnsKeys ? problem.diff_output : problem.kv.value, problem.value_dim, head, first, tile.end_other);

      fma_tiles::scores weights, diff_scores;
      fma_tiles::multiply(weights, own_rows(OwnsKeys ? problem.kv.key : problem.query, problem.head_dim), others);
      fma_tiles::multiply(diff_scores, own_rows(OwnsKeys ? problem.kv.value : problem.diff_output, problem.value_dim),
                          other_values);
      differentiate_scores<fma_tiles>(weights, diff_scores, problem, tile, step, own_of, statistics_of,
                                      [&]() GANTRY_INLINE_LAMBDA {
                                        if (problem.mask.addends.exists())
                                          add_addends<fma_tiles>(weights, problem, tile, step, own_of);
                                      });
      if (OwnsKeys && first_column < problem.value_dim)
        fma_tiles::accumulate(diff_value, weights, other_values, first_column);
      if (first_column < problem.head_dim) fma_tiles::accumulate(diff_own, diff_scores, others, first_column);
    }
  }

  const auto store = [&](const auto& sums, const matrix_view& to, int columns, float factor) GANTRY_INLINE_LAMBDA {
    check_gradient(problem, sums);
#pragma unroll
    for (int row = 0; row < fma_tiles::rows; ++row) {
      if (own_of(row) >= tile.stored_end()) break;
      fma_tiles::store(sums, row, to, start_of_row(to, tile.batch, tile.own_head, own_of(row)), first_column, columns,
                       [&](float sum) { return sum * factor; });
    }
  };
  store(diff_own, OwnsKeys ? problem.diff_key : problem.diff_query, problem.head_dim, problem.scale / log2_e);
  if (OwnsKeys) store(diff_value, problem.diff_value, problem.value_dim, problem.variant.output_scale);
}

constexpr std::int64_t fma_key_tiles(const attention_gradient& problem) {
  return std::int64_t{problem.batches} * problem.key_heads() * problem.key_tiles(fma_tiles::side);
}
constexpr std::int64_t fma_query_tiles(const attention_gradient& problem) {
  return std::int64_t{problem.batches} * problem.heads * problem.query_tiles(fma_tiles::side);
}

/// The grid's x cuts the gradients' columns.
template <int Strips>
__global__ void __launch_bounds__(fma_tiles::threads, Strips == 1 ? resident_large_blocks : 1)
    differentiate_attention_fma(const GANTRY_GRID_CONSTANT attention_gradient given) {
  const attention_gradient& problem = in_place(&given);
  const std::int64_t index = index_along_yz(), past_keys = index - fma_key_tiles(problem);
  const int first_column = static_cast<int>(blockIdx.x) * Strips * fma_tiles::side;
  wait_and_allow_next_launch();
  if (past_keys < 0) return differentiate_tile<true, Strips>(problem, index, first_column);
  if (past_keys < fma_query_tiles(problem)) differentiate_tile<false, Strips>(problem, past_keys, first_column);
}

bound_launch<attention_gradient> plan_fma_attention_gradient(const attention_gradient& shape) {
  const int columns = std::max({shape.head_dim, shape.value_dim, 1});
  return {
      blocks_along_yz(std::max<std::int64_t>(fma_key_tiles(shape) + fma_query_tiles(shape), 1),
                      block(fma_tiles::threads), divide_up(columns, fma_tiles::most_columns)),
      columns <= fma_tiles::side ? differentiate_attention_fma<1> : differentiate_attention_fma<fma_tiles::most_strips>,
      std::identity()};
}

}  // namespace gantry::detail
