#pragma once

#include "kernels/gemm/wgmma_problem.hpp"

namespace gantry::detail::sm90 {

/// Loads one box of each stage of a tile. With `MayTurn`, a box that lies across K comes in two halves.
template <bool MayHaveWindows, bool MayTurn>
class box_loader {
 public:
  __device__ box_loader(const wgmma_problem& problem, const block_tile& tile, unsigned box)
      : windows_(problem.common.im2col),
        lists_(problem.common.taps),
        operand_(problem.operands[side_of(box)]),
        map_(problem.maps[side_of(box)]),
        box_(box) {
    if (box * box_rows >= tile_rows + unsigned(tile.columns)) return;
    row_ = box * box_rows + (box < consumers ? tile.row : tile.column - tile_rows);
    batch_ = problem.coordinate_of(side_of(box), tile.batch);

    // A box past the operand's edge is left as it was, since its sums go nowhere.
    if (row_ >= (box < consumers ? min(operand_.rows, tile.end_row) : operand_.rows)) return;
    has_second_half_ = MayTurn && !operand_.is_along_k && row_ + half_box_rows < operand_.rows;
    bytes_ = operand_.box_bytes * (has_second_half_ ? 2 : 1);
    sharers_ = tile.shares_columns ? problem.operands[1 - side_of(box)].sharers : operand_.sharers;
    is_ours_ = sharers_ == 0 || box % pair_blocks == blockIdx.x;
    place_ = (box < consumers ? tile.column : tile.row) >> operand_.place_shift;
  }

  /// Returns the bytes that land in this block, whichever block asks for them.
  [[nodiscard]] __device__ int bytes() const { return bytes_; }

  __device__ __forceinline__ void start(operand_box* stage, int k, mbarrier& full) const {
    if (!is_ours_) return;
    start_rows(stage[box_].bytes, row_, k, full);
    if (has_second_half_) start_rows(stage[box_].bytes + square_bytes, row_ + half_box_rows, k, full);
  }

  /// Prefetches the box of that step, if it is this block's turn.
  __device__ __forceinline__ void prefetch(int k, int step) const {
    const int turns = operand_.prefetch_turns;
    if (!is_ours_ || turns == 0 || ((step + place_) & (turns - 1)) != 0) return;
    prefetch_to_l2(map_, origin_of(row_, k, batch_));
  }

 private:
  __device__ static int side_of(unsigned box) { return box < consumers ? left_side : right_side; }

  [[nodiscard]] __device__ box_origin origin_of(int row, int depth, int outer) const {
    return operand_.is_along_k ? box_origin{depth, row, outer} : box_origin{row, depth, outer};
  }

  __device__ __forceinline__ void start_rows(std::byte* to, int row, int k, mbarrier& full) const {
    if (MayHaveWindows && operand_.is_windowed) return start_windows(to, origin_of(row, k, batch_), full);
    box_origin from = origin_of(row, k, batch_);
    if (MayHaveWindows && operand_.is_in_taps) {
      const std::uint32_t tap = k / windows_.by_tap_width;
      from = origin_of(row, k % windows_.by_tap_width, lists_.exist() ? lists_.taps[tap].of_weights : tap);
    }
    tma_load(to, map_, from, full, sharers_, operand_.is_streamed);
  }

  [[nodiscard]] __device__ __forceinline__ im2col_view::tap tap_of(std::uint32_t column) const {
    if (!lists_.exist()) return windows_.tap_of(column);
    const tap_lists::tap listed = lists_.taps[column / windows_.by_tap_width];
    return {static_cast<int>(column % windows_.by_tap_width), {0, listed.down, listed.across}};
  }

  /// Whichever way the operand lies, a row of the box is a window, and its elements are channels of one tap.
  __device__ __forceinline__ void start_windows(std::byte* to, box_origin from, mbarrier& full) const {
    const im2col_view::corner corner = windows_.corner_of(from.row);
    const im2col_view::tap tap = tap_of(from.element);
    const pixels_origin at{from.batch * windows_.channels + tap.channel, corner.at, corner.image, tap.from_corner};
    tma_load_im2col(to, map_, windows_.has_depth(), at, full, operand_.sharers);
  }

  const im2col_view& windows_;
  const tap_lists& lists_;
  const mapped_operand& operand_;
  const CUtensorMap& map_;
  int box_, row_ = 0, batch_ = 0, bytes_ = 0, sharers_ = 0, place_ = 0;
  bool is_ours_ = false, has_second_half_ = false;
};

/// Loads one producer warp's two boxes of each stage. A single thread would take longer to issue all the loads of a
/// narrow tile than the consumers take to multiply them.
template <bool MayHaveWindows, bool MayTurn>
class tma_loader {
 public:
  __device__ tma_loader(const wgmma_problem& problem, const block_tile& tile, int warp)
      : first_(problem, tile, warp), second_(problem, tile, warp + producer_warps) {}

  [[nodiscard]] __device__ int bytes() const { return first_.bytes() + second_.bytes(); }

  __device__ __forceinline__ void start(operand_box* stage, int k, mbarrier& full) const {
    first_.start(stage, k, full);
    second_.start(stage, k, full);
  }

  __device__ __forceinline__ void prefetch(int k, int step) const {
    first_.prefetch(k, step);
    second_.prefetch(k, step);
  }

 private:
  box_loader<MayHaveWindows, MayTurn> first_, second_;
};

}  // namespace gantry::detail::sm90
