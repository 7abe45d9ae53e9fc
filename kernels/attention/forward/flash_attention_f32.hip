// FlashAttention in f32, which takes any types and strides. Where tiles are few, the grid's x splits their keys, and a
// second kernel merges the states.
#include "kernels/attention/f32/tiles.hpp"
#include "kernels/attention/forward/merge_states.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

/// In the workspace, each split of a tile has `rows` rows: the sums in whole runs, and then the maximum and the total.
struct split_states {
  static constexpr int rows = 64, most_splits = 64;
  static constexpr float scale = 1.0f / most_splits;  ///< So finite sums cannot overflow where they are merged.

  static constexpr int pitch(const attention& problem) { return (problem.value_dim + 7) / 8 * 8 + 4; }
  __device__ static float* row_of(const attention& problem, int tile, int split, int splits, int row) {
    return static_cast<float*>(problem.workspace) + ((tile * splits + split) * rows + row) * pitch(problem);
  }
};

template <class Tiles>
__global__ void __launch_bounds__(Tiles::threads, Tiles::resident_forward)
    flash_attention_f32(const GANTRY_GRID_CONSTANT attention given) {
  const attention& problem = in_place(&given);
  constexpr int side = Tiles::side, step = Tiles::step;
  if (index_along_yz() >= grouped_rows::all_tiles(problem, side)) return;
  wait_and_allow_next_launch();
  const Tiles tiles(problem);
  const grouped_rows tile(problem, static_cast<int>(index_along_yz()), side);
  const auto places =
      run_of<query_place, Tiles::rows>([&](int row) { return tile.place_of(problem, Tiles::row_of(row)); });
  const auto place_of = [&](int row) { return places[row]; };
  const mask_bounds bounds = problem.bounds_of(tile.batch);
  const auto queries =
      tiles.hold(0, tensor_rows{problem.query, problem.head_dim, tile.count(problem, bounds, side),
                                [&](int row) { return start_of_row(problem.query, tile.place_of(problem, row)); }});
  const auto splits = static_cast<int>(gridDim.x), split = static_cast<int>(blockIdx.x);
  const key_range seen = tile.keys_seen(problem, bounds, side).share(split, splits, step),
                  plain = problem.plain_keys(bounds, tile.place_of(problem, 0).position,
                                             tile.place_of(problem, side - 1).position);
  std::uint32_t spoiled_rows = 0;
#pragma unroll 1
  for (int first_column = 0; first_column < problem.value_dim; first_column += Tiles::most_columns) {
    online_softmax<Tiles> softmax(1);
    typename Tiles::sums sums = {};
#pragma unroll 1
    for (int first_key = seen.first; first_key < seen.end; first_key += step) {
      const auto rows_of = [&](const matrix_view& view, int head_dim) {
        return tensor_rows{view, head_dim, seen.end - first_key, [&](int row) {
                             return problem.kv.row_of(view, tile.batch, tile.key_head, first_key + row);
                           }};
      };
      const auto [keys, values] =
          tiles.meet(rows_of(problem.kv.key, problem.head_dim), rows_of(problem.kv.value, problem.value_dim));
#pragma unroll 1
      for (int key = Tiles::lane(); problem.kv.table.exists() && key < min(seen.end - first_key, step);
           key += Tiles::lanes) {
        if (problem.kv.lacks_page(tile.batch, first_key + key)) softmax.spoil();
      }
      typename Tiles::scores scores;
      tiles.multiply(scores, queries, keys);
      // Scaled first, the largest weight is exactly 1.
      scale_scores<Tiles>(scores, problem, bounds, first_key, place_of);
      if (problem.mask.addends.exists()) add_addends<Tiles>(scores, problem, first_key, place_of);
      if (!plain.holds(first_key, step)) apply_bounds<Tiles>(scores, bounds, first_key, place_of);
      online_softmax<Tiles>::shrink(sums, softmax.fold(scores));
      if (problem.variant.drops()) drop_weights<Tiles>(scores, problem, first_key, draws_for<Tiles>(problem, place_of));
      tiles.accumulate(sums, scores, values, first_column);
    }

#pragma unroll
    for (int row = 0; row < Tiles::rows; ++row) {
      const query_place at = place_of(row);
      const float total = softmax.total(row, sums);
      if (splits > 1) {
        float* const state =
            split_states::row_of(problem, static_cast<int>(index_along_yz()), split, splits, Tiles::row_of(row));
        const int columns = split_states::pitch(problem) - 4;
        Tiles::store(sums, row, {state, data_type::f32, 0, 1}, 0, 0, columns,
                     [](float sum) { return sum * split_states::scale; });
        if (Tiles::lane() == 0)
          state[columns] = softmax.row_maximum(row), state[columns + 1] = total * split_states::scale;
        continue;
      }
      const normaliser normalised(total, softmax.row_maximum(row), problem, bounds, at);
      if (normalised.is_spoiled) spoiled_rows |= 1u << Tiles::row_of(row) % 32;
      if (at.position >= bounds.stored_queries || normalised.is_spoiled) continue;
      Tiles::store(sums, row, problem.output, start_of_row(problem.output, at), first_column, problem.value_dim,
                   normalised);
      if (Tiles::lane() == 0) normalised.store_log_sum_exp(problem, at);
    }
  }
  Tiles::finish_copies();
  warp_sync();  // A row that is spoiled may have been stored in part.
  attend_exactly(problem, spoiled_rows,
                 [&](int row) { return tile.place_of(problem, Tiles::row_of(0) / 32 * 32 + row); });
}

struct split_attention {
  int splits;
  attention common;
};

constexpr int split_merging_threads = 128;

/// The blocks along the grid's x share a tile.
__global__ void __launch_bounds__(split_merging_threads)
    merge_f32_splits(const GANTRY_GRID_CONSTANT split_attention given) {
  const attention& problem = in_place(&given).common;
  const int index = static_cast<int>(blockIdx.y), splits = in_place(&given).splits,
            columns = split_states::pitch(problem) - 4;
  wait_and_allow_next_launch();
  const grouped_rows tile(problem, index, split_states::rows);
  const mask_bounds bounds = problem.bounds_of(tile.batch);
  const auto load = [&](int split, int row, int column) {
    const float* const state = split_states::row_of(problem, index, split, splits, row);
    return softmax_state<8>{
        state[columns], state[columns + 1],
        std::bit_cast<fragment<8>>(std::array{load_pack(state + column), load_pack(state + column + 4)})};
  };
  std::uint64_t spoiled_rows = 0;
  const split_rows states{tile.count(problem, bounds, split_states::rows), columns / 8, splits,
                          static_cast<int>(gridDim.x), static_cast<int>(blockIdx.x)};
  states.merge(load, [&](int row, int column, const softmax_state<8>& state) {
    spoiled_rows |= store_merged<float>(problem, tile, bounds, row, column, state, split_states::scale);
  });
  attend_exactly(problem, spoiled_rows, [&](int row) { return tile.place_of(problem, row); });
}

attention_launches plan_f32_attention(planner& plan, const attention& shape, std::size_t workspace_limit) {
  const auto with_tiles = [&]<class Tiles>(const Tiles& tiles) {
    static_assert(Tiles::side == split_states::rows);
    const int count = grouped_rows::all_tiles(shape, Tiles::side);
    const std::size_t split_bytes = sizeof(float) * count * split_states::rows * split_states::pitch(shape);
    const std::int64_t splits =
        shape.value_dim > Tiles::most_columns
            ? 1
            : f32_splits(Tiles::resident_forward, count, shape.most_keys_seen(),
                         std::min<std::size_t>(workspace_limit / split_bytes, split_states::most_splits));
    attention_launches planned{
        {blocks_along_yz(count, block(Tiles::threads), splits).with(dynamic_shared(tiles.shared_bytes(1))),
         flash_attention_f32<Tiles>, std::identity()}};
    if (splits == 1) return planned;
    const std::int64_t runs = Tiles::side * divide_up(shape.value_dim, 8);
    planned.merge.emplace(config(grid(divide_up(runs, split_merging_threads), count), block(split_merging_threads)),
                          merge_f32_splits,
                          [=](const attention& bound) { return split_attention{static_cast<int>(splits), bound}; });
    planned.state_bytes = splits * split_bytes;
    return planned;
  };
  return shape.value_dim <= 128 ? with_f32_tiles<128>(plan, shape, 1, with_tiles)
                                : with_f32_tiles<160>(plan, shape, 1, with_tiles);
}

}  // namespace gantry::detail
