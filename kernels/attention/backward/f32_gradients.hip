// Attention's backward in f32, which takes any types and strides.
#include "kernels/attention/backward/weights.hpp"
#include "kernels/attention/f32/tiles.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

/// The tiles of keys, or else those of queries, may split the rows that they meet. Each split then leaves its part of
/// their gradients in the workspace.
struct split_gradient {
  bool are_keys_longer;  ///< Whether a tile of keys meets more rows. That kind comes first, and is the one that splits.
  int splits;
  std::int64_t part_stride;
  std::int64_t longer_tiles, other_tiles;
  matrix_view parts[2];  ///< Those of dK and dV, or of dQ.
  attention_gradient common;
};

/// Computes a tile's gradients in the columns from `first_column` on.
template <class Tiles, bool OwnsKeys>
__device__ __forceinline__ void differentiate_tile(const split_gradient& given, std::int64_t index, int split,
                                                   int splits, int first_column) {
  const attention_gradient& problem = given.common;
  constexpr int side = Tiles::side;
  const Tiles tiles(problem);
  const int of_head = OwnsKeys ? problem.key_tiles(side) : problem.query_tiles(side);
  gradient_tile_of<OwnsKeys> tile(problem, static_cast<int>(index / of_head), static_cast<int>(index % of_head), side);
  const key_range share = key_range{tile.first_other, tile.end_other}.share(split, splits, attention_gradient::step);
  tile.narrow_to(share.first, share.end);
  const auto rows_of = [&](const matrix_view& view, int columns, int head, int first, int end) {
    return tensor_rows{view, columns, end - first,
                       [&, head, first](int row) { return start_of_row(view, tile.batch, head, first + row); }};
  };
  const auto hold = [&](int slot, const matrix_view& view, int columns) GANTRY_INLINE_LAMBDA {
    return tiles.hold(
        slot, rows_of(view, columns, tile.own_head, tile.first_own, OwnsKeys ? tile.bounds.keys : tile.bounds.queries));
  };
  const auto own = hold(0, OwnsKeys ? problem.kv.key : problem.query, problem.head_dim),
             own_values = hold(1, OwnsKeys ? problem.kv.value : problem.diff_output, problem.value_dim);
  const auto own_of = [&](int row) { return tile.first_own + Tiles::row_of(row); };
  const key_range inside = tile.met_by_all(tile.first_own, tile.first_own + side - 1);

  typename Tiles::sums diff_own = {}, diff_value = {};
#pragma unroll 1
  for (int head = tile.first_head; head < tile.first_head + tile.heads; ++head) {
#pragma unroll 1
    for (int first = tile.first_other; first < tile.end_other; first += Tiles::step) {
      const gradient_step step{OwnsKeys ? head : tile.own_head, first, inside.holds(first, Tiles::step)};
      const query_statistics* const statistics = problem.statistics + problem.statistics_of(tile.batch, step.head);
      const auto statistics_of = [&](int i) -> const query_statistics& {
        return statistics[OwnsKeys ? first + Tiles::column_of(i)
                                   : min(own_of(Tiles::held_row(i)), problem.padded_queries() - 1)];
      };
      const auto [others, other_values] = tiles.meet(
          rows_of(OwnsKeys ? problem.query : problem.kv.key, problem.head_dim, head, first, tile.end_other),
          rows_of(OwnsKeys ? problem.diff_output : problem.kv.value, problem.value_dim, head, first, tile.end_other));

      typename Tiles::scores weights, diff_scores;
      tiles.multiply(weights, own, others);
      tiles.multiply(diff_scores, own_values, other_values);
      differentiate_scores<Tiles>(weights, diff_scores, problem, tile, step, own_of, statistics_of,
                                  [&]() GANTRY_INLINE_LAMBDA {
                                    if (problem.mask.addends.exists())
                                      add_addends<Tiles>(weights, problem, tile, step, own_of);
                                  });
      if (OwnsKeys && first_column < problem.value_dim)
        tiles.accumulate(diff_value, weights, other_values, first_column);
      if (first_column < problem.head_dim) tiles.accumulate(diff_own, diff_scores, others, first_column);
    }
  }

  Tiles::finish_copies();
  const auto store = [&](const auto& sums, const matrix_view& to, int columns, float factor) GANTRY_INLINE_LAMBDA {
    const std::int64_t first = split * given.part_stride + start_of_row(to, tile.batch, tile.own_head, 0);
    check_gradient(problem, sums);
#pragma unroll
    for (int row = 0; row < Tiles::rows; ++row) {
      if (own_of(row) >= tile.stored_end()) break;
      Tiles::store(sums, row, to, first + own_of(row) * to.row_stride, first_column, columns,
                   [&](float sum) { return sum * factor; });
    }
  };
  const matrix_view& own_gradient = OwnsKeys ? problem.diff_key : problem.diff_query;
  store(diff_own, splits > 1 ? given.parts[0] : own_gradient, problem.head_dim, problem.scale / log2_e);
  if (OwnsKeys)
    store(diff_value, splits > 1 ? given.parts[1] : problem.diff_value, problem.value_dim,
          problem.variant.output_scale);
}

/// The grid's x cuts the gradients' columns.
template <class Tiles>
__global__ void __launch_bounds__(Tiles::threads, Tiles::resident_backward)
    differentiate_attention_f32(const GANTRY_GRID_CONSTANT split_gradient parameter) {
  const split_gradient& given = in_place(&parameter);
  const std::int64_t past_longer = index_along_yz() - given.longer_tiles * given.splits;
  const int splits = past_longer < 0 ? given.splits : 1,
            first_column = static_cast<int>(blockIdx.x) * Tiles::most_columns;
  const std::int64_t index = past_longer < 0 ? index_along_yz() / splits : past_longer;
  const auto split = static_cast<int>(index_along_yz() % splits);
  wait_and_allow_next_launch();
  if (past_longer >= given.other_tiles) return;
  if ((past_longer < 0) == given.are_keys_longer)
    return differentiate_tile<Tiles, true>(given, index, split, splits, first_column);
  differentiate_tile<Tiles, false>(given, index, split, splits, first_column);
}

constexpr int part_lanes = 16, part_teams = 8, part_threads = part_lanes * part_teams;

/// A team takes a row. The grid's x are the gradients that have parts.
__global__ void __launch_bounds__(part_threads)
    add_gradient_parts(const GANTRY_GRID_CONSTANT split_gradient parameter) {
  const split_gradient& given = in_place(&parameter);
  const attention_gradient& problem = given.common;
  const matrix_view& own_gradient = given.are_keys_longer ? problem.diff_key : problem.diff_query;
  const matrix_view &from = given.parts[blockIdx.x], &to = blockIdx.x > 0 ? problem.diff_value : own_gradient;
  const int heads = given.are_keys_longer ? problem.key_heads() : problem.heads,
            rows = given.are_keys_longer ? problem.keys : problem.queries,
            columns = blockIdx.x > 0 ? problem.value_dim : problem.head_dim;
  const auto index = static_cast<int>(team_index());
  const query_place at{index / rows / heads, index / rows % heads, index % rows};
  wait_and_allow_next_launch();
  if (at.batch >= problem.batches) return;
  for (int column = static_cast<int>(threadIdx.x) * run_size; column < columns; column += part_lanes * run_size) {
    const unsigned present = present_from(column, columns);
    const run_place parts(from.data, data_type::f32, start_of_row(from, at) + column, 1, present);
    float sums[run_size] = {};
#pragma unroll 1
    for (int split = 0; split < given.splits; ++split) {
      const run_values part = parts.moved(split * given.part_stride, present).values();
#pragma unroll
      for (int e = 0; e < run_size; ++e) sums[e] += part[e];
    }
    check_gradient(problem, sums);
    run_place(to.data, to.type, start_of_row(to, at) + column * to.column_stride, to.column_stride, present)
        .store(std::to_array(sums));
  }
}

gradient_launches plan_f32_attention_gradient(planner& plan, const attention_gradient& shape,
                                              std::size_t workspace_limit) {
  const int columns = std::max({shape.head_dim, shape.value_dim, 1});
  const auto with_tiles = [&]<class Tiles>(const Tiles& tiles) {
    const std::int64_t of_keys = std::int64_t{shape.batches} * shape.key_heads() * shape.key_tiles(Tiles::side),
                       of_queries = std::int64_t{shape.batches} * shape.heads * shape.query_tiles(Tiles::side);
    const bool are_keys_longer = of_keys <= of_queries;
    const std::int64_t longer_tiles = std::min(of_keys, of_queries), other_tiles = std::max(of_keys, of_queries);
    const std::int64_t heads = are_keys_longer ? shape.key_heads() : shape.heads, tensors = are_keys_longer ? 2 : 1,
                       rows = are_keys_longer ? shape.keys : shape.queries, pitch = round_up(columns, run_size);
    const std::int64_t size = shape.batches * heads * rows * pitch;
    // Splits pay where the other kind of tile would be done much sooner.
    const bool may_split = !shape.is_packed() && size > 0 && other_tiles >= 3 * longer_tiles;
    const std::int64_t splits =
        f32_splits(Tiles::resident_backward, longer_tiles, are_keys_longer ? shape.queries : shape.most_keys_seen(),
                   may_split ? static_cast<std::int64_t>(workspace_limit / sizeof(float) / (tensors * size)) : 1);
    const auto with_operands = [=](const attention_gradient& bound) {
      const auto parts = [&](int tensor) {
        return matrix_view{splits > 1 ? static_cast<float*>(bound.workspace) + tensor * size : nullptr,
                           data_type::f32,
                           pitch,
                           1,
                           {rows * pitch, heads * rows * pitch}};
      };
      return split_gradient{are_keys_longer, static_cast<int>(splits), tensors * size, longer_tiles,
                            other_tiles,     {parts(0), parts(1)},     bound};
    };
    gradient_launches planned{{blocks_along_yz(std::max<std::int64_t>(longer_tiles * splits + other_tiles, 1),
                                               block(Tiles::threads), divide_up(columns, Tiles::most_columns))
                                   .with(dynamic_shared(tiles.shared_bytes(2))),
                               differentiate_attention_f32<Tiles>, with_operands}};
    if (splits == 1) return planned;
    planned.round_sums.emplace(
        blocks_along_yz(divide_up(size / pitch, part_teams), block(part_lanes, part_teams), tensors),
        add_gradient_parts, with_operands);
    planned.parts_bytes = splits * tensors * size * sizeof(float);
    return planned;
  };
  if (columns <= 64) return with_f32_tiles<64>(plan, shape, 2, with_tiles);
  // With heads of up to 160, the shorter step leaves shared memory for a second block. Wider ones take two passes
  // anyway.
  return columns > 128 && columns <= 160 ? with_f32_tiles<160, 16>(plan, shape, 2, with_tiles)
                                         : with_f32_tiles<128>(plan, shape, 2, with_tiles);
}

}  // namespace gantry::detail
