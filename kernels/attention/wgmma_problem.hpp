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
  int item_tiles, items_per_head, items;
  attention common;

  /// Finds this block's tile of that index, or returns false if there is none. A middle tile's partner lies past the
  /// last query.
  __device__ bool find_tile(int index, query_place& first) const {
    const int item = index / item_tiles * gridDim.x + blockIdx.x, head = item / items_per_head;
    const int early = item % items_per_head, late = tiles_per_head - 1 - early;
    const int tile = index % item_tiles == 0 ? late : early < late ? early : tiles_per_head;
    first = {head / common.heads, head % common.heads, tile * tile_queries};
    return item < items;
  }
};

template <int HeadDim>
struct attention_storage {
  /// The keys in a step. The largest heads leave registers for only 64.
  static constexpr int keys = HeadDim > 128 ? 64 : 128;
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
