// The arguments of the wgmma GEMM, and the layout of its shared memory.
#pragma once

#include "kernels/arch/sm90/tma_im2col.hpp"
#include "kernels/arch/sm90/tma_pipeline.hpp"
#include "kernels/arch/sm90/tma_store.hpp"
#include "kernels/gemm/epilogues/epilogue.hpp"
#include "kernels/gemm/epilogues/wgmma_routes.hpp"
#include "kernels/gemm/loaders/tma_limits.hpp"
#include "kernels/gemm/schedulers/persistent.hpp"

namespace gantry::detail::sm90 {

inline constexpr int box_rows = operand_box::rows;
inline constexpr int half_box_rows = box_row_bytes / sizeof(float);  ///< The rows of f32 in a box that lies across K.
inline constexpr int square_bytes = sizeof(operand_box) / 2;
inline constexpr int consumers = tile_rows / box_rows, consumer_warps = 4 * consumers;
inline constexpr int producer_warps = 4;
inline constexpr int block_threads = (1 + consumers) * warpgroup_threads;

inline constexpr int most_stages = ring_boxes / stage_boxes_of(fewest_tile_columns);

/// Whether a loop has the registers to keep the last tile's sums, rounded, and steps that are long enough to send them.
constexpr bool can_keep_sums(data_type multiplied, int columns) {
  return bits_of(multiplied) == 16 && columns > odd_tile_columns;
}

/// The flags are words, because a byte can reach a uniform register only by way of a thread's register.
struct mapped_operand {
  int rows;
  /// This is less than a whole box if the operand has fewer rows, because TMA is slow to fill in zeros.
  int box_bytes;
  int sharers;  ///< A mask of the blocks that get each box, or 0 where each fetches its own.
  int is_along_k, is_streamed, is_windowed;
  int is_in_taps;  ///< See in_whole_box_rows.
  data_type type;
  /// The blocks that read a box take turns to prefetch it. A block's place among them is its tile's first row of the
  /// other operand, shifted right by that much. The turns are a power of two, or 0.
  int prefetch_turns, place_shift;
};

inline constexpr int left_side = 0, right_side = 1, output_side = 2;

/// What the first loads need lies together, since each 64 bytes of it is a miss in the constant cache.
struct wgmma_problem {
  persistent_scheduler schedule;
  int k_steps;    ///< The steps in each part of K. TMA pads the last one with zeros.
  int tap_steps;  ///< With lists of taps, a batch has this many steps for each of its own. Otherwise it is 0.
  int stages, stage_boxes;
  divisor splits;
  int busy_warps;  ///< The consumer warps that take part. With up to 64 rows, the first have the matrix cores alone.
  int keeps_sums;  ///< A tile that is followed by a whole one is stored during that one's first steps.
  int lag;  ///< Otherwise, the second warpgroup holds back this many steps at a tile's end. It is less than the stages.
  int has_windows, batch_rank;
  int stores_pixels, batch_channels;  ///< In a map of pixels, a batch's place counts steps of that many channels.
  output_route route;
  /// The output's columns that TMA stores. It stores no less than 16 bytes, so it cannot take a row's ragged end.
  int mapped_columns;
  mapped_operand operands[2];
  CUtensorMap maps[3];
  matrix_view coordinates[3];  ///< Each one's offset_of() is a batch's place in that side's map.
  gemm_description common;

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
  epilogue_terms of_rows[consumer_warps][warp_rows];
  tma_pipeline<most_stages> pipeline;
  mbarrier gathered[consumer_warps];  ///< The other blocks' sums for that warp have landed.
};

}  // namespace gantry::detail::sm90
