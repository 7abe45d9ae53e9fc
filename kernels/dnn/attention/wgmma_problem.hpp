// What Hopper's attention is given, which block takes which tile, and how it lays out its shared memory.
#pragma once

#include "kernels/core/primitives/hopper/outgoing_boxes.hpp"
#include "kernels/dnn/attention/running_softmax.hpp"

namespace gantry::detail::hopper {

inline constexpr int tile_queries = 2 * operand_box::lines, attending_warps = tile_queries / warp_rows;

struct mapped_heads {
  CUtensorMap map;
  int head_step, batch_step;  ///< Along the map's one axis for both.

  [[nodiscard]] __device__ int coordinate(int batch, int head) const { return batch * batch_step + head * head_step; }
};

struct wgmma_attention {
  mapped_heads query, key, value, output;
  int tiles_per_head;

  /// Blocks stay resident, and share out items of that many tiles. Under a causal mask an item is a tile from each end
  /// of a head, so that all take equally long.
  int item_tiles, items_per_head, items;
  attention common;

  /// Returns false after this block's last. A middle tile's partner lies past the last query.
  __device__ bool find_tile(int turn, query_place& first) const {
    const int item = turn / item_tiles * gridDim.x + blockIdx.x, head = item / items_per_head;
    const int early = item % items_per_head, late = tiles_per_head - 1 - early;
    const int tile = turn % item_tiles == 0 ? late : early < late ? early : tiles_per_head;
    first = {head / common.heads, head % common.heads, tile * tile_queries};
    return item < items;
  }
};

template <int Width>
struct attention_storage {
  static constexpr int keys = Width > 128 ? 64 : 128;  ///< In a step. The widest heads leave registers for no more.
  static constexpr int across = Width / 64, down = keys / 64;  ///< Boxes of a step's keys, or of its values.
  static constexpr int slots = Width > 128 ? 4 : 5;

  operand_box queries[2][across];
  operand_box ring[slots][across * down];  ///< Keys lie with `down` fastest, and values with `across`.
  output_box outgoing[attending_warps][2];
  mbarrier queries_filled, queries_drained, filled[slots], drained[slots];
  std::uint32_t spoiled_turns[attending_warps];  ///< Each warp's, modulo 32.
};

}  // namespace gantry::detail::hopper
