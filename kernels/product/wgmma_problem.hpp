// What the wgmma loop is given, and how it lays out its shared memory.
#pragma once

#include "kernels/core/primitives/hopper/outgoing_boxes.hpp"
#include "kernels/core/primitives/hopper/tma_pixels.hpp"
#include "kernels/product/epilogue.hpp"
#include "kernels/product/wgmma_schedule.hpp"

namespace gantry::detail::hopper {

inline constexpr int box_lines = operand_box::lines;
inline constexpr int consumers = tile_rows / box_lines, consumer_warps = 4 * consumers;
inline constexpr int producer_warps = 4;
inline constexpr int block_threads = (1 + consumers) * warpgroup_threads;

/// A stage is the left operand's boxes and then the right one's. The ring holds 4 of the widest, or 8 of the narrowest.
inline constexpr int ring_boxes = 24, most_stages = ring_boxes / (consumers + 1);

/// Where a cluster splits k, each consumer warp's rows go to one of its blocks, in boxes past the ring's last stage.
constexpr int inbox_boxes(int splits, int columns) {
  return static_cast<int>(
      divide_up(consumer_warps / splits * (splits - 1) * warp_rows * columns * 4, sizeof(operand_box)));
}

struct mapped_operand {
  int lines;
  int box_bytes;  ///< Less than a whole box where it has fewer lines than that: TMA is slow to fill in zeros.
  bool is_along_k, is_windowed;
  bool is_in_taps;  ///< See in_whole_lines.
};

/// What the first loads need comes first, since each 64 bytes of it is a miss in the constant cache.
struct wgmma_problem {
  CUtensorMap left_map, right_map;
  CUtensorMap output_map;  ///< Only as far as `mapped_columns`.
  tile_schedule schedule;
  int k_steps;  ///< Of each part of k. TMA fills up the last one with zeros.
  int stages, stage_boxes;
  mapped_operand left, right;
  output_route route;
  int mapped_columns;  ///< TMA stores no less than 16 bytes, so it gets no ragged end of a row.
  product common;
  matrix_view left_batches, right_batches, output_batches;  ///< Their offsets are coordinates in the maps.
};

struct wgmma_storage {
  operand_box ring[ring_boxes];
  output_box outgoing[consumer_warps][2];
  line_terms of_rows[consumer_warps][warp_rows];
  mbarrier filled[most_stages];       ///< The stage's bytes have landed.
  mbarrier drained[most_stages];      ///< Every consumer warp that it was fetched for is done with it.
  mbarrier gathered[consumer_warps];  ///< The other blocks' sums for that warp have landed.
};

}  // namespace gantry::detail::hopper
