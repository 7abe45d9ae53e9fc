// The arguments of Hopper's attention kernel, its schedule, and the layout of its shared memory.
#pragma once

#include "kernels/arch/sm90/tma_pipeline.hpp"
#include "kernels/arch/sm90/tma_store.hpp"
#include "kernels/attention/online_softmax.hpp"

namespace gantry::detail::sm90 {

inline constexpr int tile_queries = 2 * operand_box::rows, attending_warps = tile_queries / warp_rows;

struct mapped_heads {
  CUtensorMap map;
  int head_step, batch_step;  ///< The tensor map has one axis for both heads and batches.

  [[nodiscard]] __device__ int coordinate(int batch, int head) const { return batch * batch_step + head * head_step; }
};

struct wgmma_attention {
  mapped_heads query, key, value, output;
  int tiles_per_head;

  /// Blocks stay resident, and share out work items of `item_tiles` tiles. Under a causal mask, an item is one tile
  /// from each end of a head, so that all items take equally long.
  divisor item_tiles, items_per_head, heads;
  int items;
  attention common;
  std::optional<mask_bounds> same_bounds;  ///< Those of all batches, unless they depend on the device's data.

  [[nodiscard]] __device__ mask_bounds bounds_of(int batch) const {
    return same_bounds ? *same_bounds : common.bounds_of(batch);
  }

  /// Finds this block's tile of that index, or returns false if there is none. A middle tile's partner lies past the
  /// last query. Packed sequences go head by head within a tile, so that blocks which run together take equally long.
  __device__ bool find_tile(int index, query_place& first) const {
    const int item = index / item_tiles * gridDim.x + blockIdx.x, head = item / items_per_head, batch = head / heads;
    if (item >= items) return false;
    if (common.is_packed()) {
      const sequence_tile found =
          common.mask.query_offsets.tile_in(tiles_per_head - 1 - item / common.heads, tile_queries);
      first = {found.sequence, item % common.heads, found.first_row};
      return true;
    }
    const int early = item % items_per_head, late = tiles_per_head - 1 - early;
    const int tile = index % item_tiles == 0 ? late : early < late ? early : tiles_per_head;
    first = {batch, head - batch * common.heads, tile * tile_queries};
    return true;
  }
};

template <class T, class ValueAt>
__device__ __forceinline__ rounded_piece rounded_as(const attention& problem, ValueAt value_at) {
  const auto values = run_of<float, 32>(value_at);
  return with_half<T>(problem,
                      [&]<class U>() GANTRY_INLINE_LAMBDA { return rounded<U>([&](int i) { return values[i]; }); });
}

/// Stores 64 columns of a warp's rows. TMA stops only at the tensor's end, so where another packed sequence begins
/// within those rows, the lanes store the first `rows` themselves.
__device__ __forceinline__ void store_rows(tma_store_buffer& outgoing, const rounded_piece& piece,
                                           const mapped_heads& map, const matrix_view& view, const query_place& first,
                                           int rows, int first_column, int columns) {
  if (rows >= warp_rows) [[likely]]
    return outgoing.send(piece, {first_column, first.position, map.coordinate(first.batch, first.head)});
  const int row = static_cast<int>(threadIdx.x % 32 / 4), column = first_column + static_cast<int>(threadIdx.x % 4) * 2;
  auto* const to =
      static_cast<std::uint32_t*>(view.data) + (start_of_row(view, first) + row * view.row_stride + column) / 2;
#pragma unroll
  for (int i = 0; i < 16; ++i)
    store_if(row + i % 2 * 8 < rows && column + i / 2 * 8 < columns, to + i % 2 * 4 * view.row_stride + i / 2 * 4,
             piece[i]);
}

template <int HeadDim, score_path Path>
struct attention_storage {
  /// The keys in a step. The largest heads leave registers for only 64, and the general path is long enough with those.
  static constexpr int keys = HeadDim > 128 || Path == score_path::general ? 64 : 128;
  /// These count the boxes that a step's keys, or its values, take.
  static constexpr int across = HeadDim / 64, down = keys / 64;
  static constexpr int slots = HeadDim > 128 ? 4 : 5;

  operand_box queries[2][across];
  operand_box ring[slots][across * down];  ///< Keys lie with `down` fastest, and values with `across`.
  output_box outgoing[attending_warps][2];
  tma_pipeline<1> query_pipeline;
  tma_pipeline<slots> kv_pipeline;
  std::uint32_t spoiled_tiles[attending_warps];  ///< Each warp has a bit for each of its tiles, modulo 32.
};

}  // namespace gantry::detail::sm90
