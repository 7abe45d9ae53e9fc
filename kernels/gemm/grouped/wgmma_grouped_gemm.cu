// The grouped GEMM on Hopper, which is the dense kernel with another scheduler.
//
// TMA clips a box only at a tensor's edge, so the batch's offset is used to put a group's edge there. Where the groups
// cut the rows, the output's map has only a warp's rows. Where they cut K, the offset leads to the group's start, and
// the steps end exactly at its end. The first step thus reaches below 0, where TMA gives zeros.
//
// A map cannot instead start before its tensor: TMA faults if that address is no memory.
#include <gantry/launch/occupancy.hpp>

#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/wgmma_gemm.hpp"
#include "kernels/gemm/wgmma_maps.hpp"

namespace gantry::detail {
namespace sm90 {

/// The clusters take turns at the pairs of tiles, group after group. Each warp reads the groups' ends as it gets there.
class group_iterator : public paired_block<> {
 public:
  __device__ explicit group_iterator(const wgmma_problem& problem)
      : problem_(problem), work_(static_cast<int>(blockIdx.y)) {
    wait_for_previous_launch();
    find_group();
  }

  [[nodiscard]] __device__ bool has_work() const { return group_ < groups().count() + (groups().cut_k ? 0 : 1); }
  __device__ void advance() {
    work_ += static_cast<int>(gridDim.y);
    find_group();
  }

  /// They go down a band of rows, and then across. Pairs are stacked, which reads the least, but for an odd last row.
  [[nodiscard]] __device__ block_tile tile() const {
    constexpr int band_height = 16;
    const int top = work_ / (band_height * across()) * band_height, height = min(down() - top, band_height),
              in_band = work_ - top * across();
    const bool cuts_k = groups().cut_k;
    const int place = in_band % height, rank = static_cast<int>(blockIdx.x);
    const bool is_stacked = (place | 1) < height;
    return {groups().batch_of(group_, cuts_k && length_ > 0 ? end_ - length_ : 0),
            (cuts_k ? 0 : end_ - length_) + (top + (is_stacked ? place / 2 * 2 + rank : place)) * tile_rows,
            (in_band / height * pair_blocks + (is_stacked ? place % 2 : rank)) * columns(),
            columns(),
            cuts_k ? most_rows : end_,
            is_stacked};
  }

  /// Moves a warp's rows to the end of the output's map, so that its edge is the group's. Returns false if it cannot.
  [[nodiscard]] __device__ bool place_rows(block_tile& of_warp) const {
    if (groups().cut_k) return true;
    const int spare = max(of_warp.row + warp_rows - end_, 0);
    if (spare >= warp_rows || spare > of_warp.row || (spare > 0 && problem_.mapped_columns < problem_.right().rows))
      return false;
    of_warp.batch = groups().batch_of(0, of_warp.row - spare);
    of_warp.row = spare;
    return true;
  }

  /// The rows past all groups take their steps past the end of K, where TMA gives zeros.
  [[nodiscard]] __device__ int first_k(const block_tile& of, int step_depth) const {
    return groups().cut_k               ? length_ - steps(of, step_depth) * step_depth
           : group_ == groups().count() ? problem_.k_steps * step_depth
                                        : 0;
  }

  /// The previous tile's kept sums leave during the first steps, so there must be enough of those.
  [[nodiscard]] __device__ int steps(const block_tile& /*of*/, int step_depth) const {
    return groups().cut_k ? max((length_ + step_depth - 1) / step_depth, problem_.keeps_sums ? columns() / box_rows : 1)
                          : problem_.k_steps;
  }

  __device__ static bool is_last() { return false; }
  __device__ static bool is_next_tile_whole() { return true; }
  static constexpr bool has_groups = true;

 private:
  [[nodiscard]] __device__ const gemm_groups& groups() const { return problem_.common.groups; }
  [[nodiscard]] __device__ int columns() const { return (problem_.stage_boxes - consumers) * box_rows; }
  [[nodiscard]] __device__ int across() const { return (problem_.right().rows - 1) / (pair_blocks * columns()) + 1; }
  [[nodiscard]] __device__ int down() const {
    return ((groups().cut_k ? problem_.left().rows : length_) + tile_rows - 1) / tile_rows;
  }

  __device__ __forceinline__ void find_group() {
    const int pairs = across();
#pragma unroll 1
    while (has_work() && (group_ < 0 || work_ >= down() * pairs)) {
      if (group_++ >= 0) work_ -= down() * pairs;
      length_ = max(groups().ends.start_of(group_) - end_, 0);
      end_ += length_;
    }
  }

  const wgmma_problem& problem_;
  int work_;  ///< It counts from the group's first pair.
  int group_ = -1, end_ = 0, length_ = 0;
};

}  // namespace sm90

bound_launch<gemm_description> plan_wgmma_grouped_gemm(const gemm_description& shape) {
  using namespace sm90;
  using enum data_type;
  const auto kernel = shape.block_scales.exist() ? wgmma_gemm<block_scaled_gemm<group_iterator>>
                                                 : wgmma_gemm<dense_gemm<bf16, f16, group_iterator>>;
  const std::int64_t pairs = divide_up(shape.n(), pair_blocks * (shape.block_scales.exist() ? 192 : most_tile_columns));
  const gemm_config config{
      .loop = main_loop::wgmma,
      .tile_rows = tile_rows,
      .tile_columns = static_cast<int>(round_up(divide_up(shape.n(), pair_blocks * pairs), box_rows)),
      .pairing = tile_pairing::side_by_side};
  const gantry::config options(block(block_threads), cluster(pair_blocks), dynamic_shared(sizeof(wgmma_storage)));
  const std::int64_t clusters = std::max<std::int64_t>(max_cooperative_grid(options, kernel) / pair_blocks, 1);
  const persistent_scheduler unused({.left = {1}, .right = {1}}, config, 1);
  return {options.with(grid(pair_blocks, clusters)), kernel, [=](const gemm_description& given) {
            wgmma_problem problem = arguments_for(given, config, unused);
            problem.lag = 0;
            return problem;
          }};
}

}  // namespace gantry::detail
