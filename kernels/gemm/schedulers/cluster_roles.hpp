// The two ways in which the blocks of a cluster work together in the wgmma GEMM. Each has kernels of its own, because
// the widest tile leaves no register to spare.
#pragma once

#include "kernels/gemm/wgmma_problem.hpp"

namespace gantry::detail::sm90 {

/// One of two blocks that each sum all of k for a tile, and may fetch for one another.
template <int MostColumns = most_tile_columns>
struct paired_block {
  static constexpr int most_columns = MostColumns;

  static constexpr int multicast_blocks = pair_blocks;

  __device__ static int first_step(const wgmma_problem& problem, std::uint32_t batch) {
    return problem.tap_steps > 0 ? problem.tap_steps * problem.common.taps.firsts[batch] : 0;
  }
  __device__ static int steps(const wgmma_problem& problem, std::uint32_t batch) {
    return problem.tap_steps > 0 ? problem.tap_steps * problem.common.taps.count_in(batch) : problem.k_steps;
  }

  __device__ static bool gather(const auto&... /*whole_already*/) { return true; }
};

/// One of up to 8 blocks that each sum a part of k for the same tile. They are the grid's x.
struct splitting_block {
  static constexpr int most_columns = most_split_columns;

  static constexpr int multicast_blocks = 1;

  __device__ static int first_step(const wgmma_problem& problem, std::uint32_t /*batch*/) {
    return static_cast<int>(problem.k_steps * blockIdx.x / problem.splits);
  }
  __device__ static int steps(const wgmma_problem& problem, std::uint32_t batch) {
    return static_cast<int>(problem.k_steps * (blockIdx.x + 1) / problem.splits) - first_step(problem, batch);
  }

  /// Returns whether this warp now has the complete sums of its 16 rows. The warps are dealt out among the blocks, so
  /// that each block has a share of the output to store. The other blocks push their sums to the owner, which adds them
  /// in the order of their ranks.
  __device__ __forceinline__ static bool gather(const wgmma_problem& problem, wgmma_storage& shared,
                                                accumulator<float, most_columns>& sums, int warp, block_tile tile) {
    if (tile.row >= problem.left().rows) return false;

    const int others = static_cast<int>(gridDim.x) - 1, owner = static_cast<int>(warp % problem.splits),
              lane = static_cast<int>(threadIdx.x % 32);
    const int quads = tile.columns / 8, parcel = 32 * quads;  // These count the float4s of a lane, and of a warp.
    float4* inbox = reinterpret_cast<float4*>(shared.ring + problem.stages * problem.stage_boxes) +
                    warp / problem.splits * others * parcel + lane;
    const auto for_each_quad = [&](auto visit) GANTRY_INLINE_LAMBDA {
#pragma unroll
      for (int i = 0; i < most_columns / 8; ++i) {
        if (i % 8 == 0 && i >= quads) break;
        visit(inbox + 32 * i, &sums.values[4 * i]);
      }
    };

    mbarrier& gathered = shared.gathered[warp];
    if (rank() != owner) {
      inbox += (rank() < owner ? rank() : rank() - 1) * parcel;
      for_each_quad(
          [&](float4* slot, const float* own) { gathered.send_to(owner, slot, {own[0], own[1], own[2], own[3]}); });
      return false;
    }

    if (lane == 0) gathered.arrive_expecting(others * parcel * static_cast<int>(sizeof(float4)));
    __syncwarp();
    gathered.wait(0);
#pragma unroll 1
    for (int other = 0; other < others; ++other, inbox += parcel) {
      for_each_quad([](const float4* slot, float* own) {
        const auto theirs = std::bit_cast<std::array<float, 4>>(load_pack(slot));
#pragma unroll
        for (int i = 0; i < 4; ++i) own[i] += theirs[i];
      });
    }
    return true;
  }

 private:
  __device__ static int rank() { return static_cast<int>(blockIdx.x); }
};

/// Walks this block's share of a persistent_scheduler's work. The producers and the consumers each have one, and take
/// their tiles and steps from nothing else.
template <class Role>
class work_iterator : public Role {
 public:
  __device__ explicit work_iterator(const wgmma_problem& problem) : problem_(problem), work_(blockIdx.y) {}

  [[nodiscard]] __device__ bool has_work() const { return work_ < schedule().work_count(); }
  __device__ void advance() { work_ = next(); }

  [[nodiscard]] __device__ block_tile tile() const { return schedule().tile_of(work_, blockIdx.x); }
  [[nodiscard]] __device__ int steps(const block_tile& of, int /*step_depth*/) const {
    return Role::steps(problem_, of.batch);
  }
  [[nodiscard]] __device__ int first_k(const block_tile& of, int step_depth) const {
    const int part = problem_.batch_rank > 0 ? problem_.common.part_of(of.batch) : 0;
    return (part * problem_.k_steps + Role::first_step(problem_, of.batch)) * step_depth;
  }

  [[nodiscard]] __device__ bool is_last() const { return next() >= schedule().work_count(); }
  [[nodiscard]] __device__ bool is_next_tile_whole() const { return schedule().is_whole(next()); }

  static constexpr bool has_groups = false;

 private:
  [[nodiscard]] __device__ const persistent_scheduler& schedule() const { return problem_.schedule; }
  [[nodiscard]] __device__ int next() const { return work_ + schedule().clusters(); }

  const wgmma_problem& problem_;
  int work_;
};

}  // namespace gantry::detail::sm90
