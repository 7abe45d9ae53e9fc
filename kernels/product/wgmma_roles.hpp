// The two ways in which the blocks of a cluster work together in the wgmma loop. Each has kernels of its own, since the
// widest tile leaves no register to spare.
#pragma once

#include "kernels/product/wgmma_problem.hpp"

namespace gantry::detail::hopper {

/// One of two blocks that each sum all of k for a tile, and may fetch for one another.
struct paired_block {
  static constexpr int most_columns = most_tile_columns;

  __device__ static void initialise(wgmma_storage& shared, unsigned stage) {
    shared.drained[stage].initialise(consumer_warps * pair_blocks);
  }

  __device__ static int first_step(const wgmma_problem& /*problem*/) { return 0; }
  __device__ static int steps(const wgmma_problem& problem) { return problem.k_steps; }

  __device__ __forceinline__ static void release(mbarrier& drained) {
    if (const unsigned lane = threadIdx.x % 32; lane < pair_blocks) drained.arrive_in(lane);
  }

  __device__ static bool gather(const auto&... /*whole_already*/) { return true; }
};

/// One of 2, 4 or 8 blocks that each sum a part of k for the same tile. They are the grid's x.
struct splitting_block {
  static constexpr int most_columns = most_split_columns;

  __device__ static void initialise(wgmma_storage& shared, unsigned stage) {
    shared.drained[stage].initialise(consumer_warps);
    shared.gathered[stage].initialise(1);
  }

  __device__ static int first_step(const wgmma_problem& problem) { return share(problem.k_steps * rank()); }
  __device__ static int steps(const wgmma_problem& problem) {
    return share(problem.k_steps * (rank() + 1)) - first_step(problem);
  }

  __device__ __forceinline__ static void release(mbarrier& drained) {
    if (threadIdx.x % 32 == 0) drained.arrive();
  }

  /// Returns whether this warp now has the whole sums of its 16 rows. The blocks take the warps in turn, so that each
  /// has a share of the output to store. The other blocks push their sums to that one, which adds them by rank.
  __device__ __forceinline__ static bool gather(const wgmma_problem& problem, wgmma_storage& shared,
                                                accumulator<float, most_columns>& sums, int warp, block_tile tile) {
    if (tile.row >= problem.left().lines) return false;

    const int others = static_cast<int>(gridDim.x) - 1, owner = warp & others,
              lane = static_cast<int>(threadIdx.x % 32);
    const int quads = tile.columns / 8, parcel = 32 * quads;  // Of a lane, and of a warp.
    float4* inbox = reinterpret_cast<float4*>(shared.ring + problem.stages * problem.stage_boxes) +
                    share(warp) * others * parcel + lane;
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

  /// Divided by the count of blocks.
  __device__ static int share(int count) { return count >> (__ffs(static_cast<int>(gridDim.x)) - 1); }
};

}  // namespace gantry::detail::hopper
