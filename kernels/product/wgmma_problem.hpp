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

/// Whether a loop has the registers to keep the last tile's sums, rounded, and steps that are long enough to send them.
constexpr bool can_keep_sums(data_type multiplied, int columns) { return bits_of(multiplied) == 16 && columns > 128; }

/// The flags are words, since a byte reaches a uniform register only by way of a thread's.
struct mapped_operand {
  int lines;
  int box_bytes;  ///< Less than a whole box where it has fewer lines than that: TMA is slow to fill in zeros.
  int sharers;    ///< A mask of the blocks that get each box, or 0 where each fetches its own.
  int is_along_k, is_streamed, is_windowed;
  int is_in_taps;  ///< See in_whole_lines.
};

inline constexpr int left_side = 0, right_side = 1, output_side = 2;

/// What the first loads need lies together, since each 64 bytes of it is a miss in the constant cache.
struct wgmma_problem {
  tile_schedule schedule;
  int k_steps;  ///< Of each part of k. TMA fills up the last one with zeros.
  int stages, stage_boxes;
  int keeps_sums;  ///< A tile that is followed by a whole one is stored during that one's first steps.
  int lag;         ///< Or else, the steps that the second warpgroup holds back at a tile's end. Fewer than the stages.
  int has_windows, batch_rank;
  output_route route;
  int mapped_columns;  ///< Of the output. TMA stores no less than 16 bytes, so it gets no ragged end of a row.
  mapped_operand operands[2];
  CUtensorMap maps[3];
  matrix_view coordinates[3];  ///< Each one's offset_of() is a batch's place in that side's map.
  product common;

  [[nodiscard]] constexpr const mapped_operand& left() const { return operands[left_side]; }
  [[nodiscard]] constexpr const mapped_operand& right() const { return operands[right_side]; }

  [[nodiscard]] __device__ __forceinline__ int coordinate_of(int side, std::uint32_t batch) const {
    if (batch_rank == 0) return 0;
    if (batch_rank > 1) return static_cast<int>(coordinates[side].offset_of(common.batches, batch));
    return static_cast<int>(batch * coordinates[side].batch_strides[0]);
  }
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
