// GEMM's main loop on Hopper, for 16-bit types.
//
// wgmma makes row-major tiles, so the kernel computes C transposed: its "left" operand is B, its "right" one is A,
// and a row of its output is a column of C.
//
// A block is three warpgroups around a ring of stages in shared memory. In the first, one thread fills the ring by
// TMA. The other two multiply, 64 rows each of a 128 by 256 tile. Two blocks form a cluster on neighbouring tiles
// that need the same right operand: each fetches half of it and multicasts that to both, which saves a third of the
// reads from L2. Clusters stay resident and walk the output, so one tile's loads overlap the last one's stores.
#pragma once

#include "kernels/blas/gemm_wgmma_schedule.hpp"
#include "kernels/blas/operands.hpp"
#include "kernels/core/primitives/hopper/wgmma.hpp"
#include "kernels/core/primitives/instructions.hpp"
#include "kernels/core/take_turn.hpp"

namespace gantry::detail::hopper {

inline constexpr int box_extent = operand_box::extent;
inline constexpr int consumers = 2, consumer_warps = 4 * consumers;
inline constexpr int block_threads = (1 + consumers) * warpgroup_threads;
static_assert(tile_rows == consumers * box_extent);
inline constexpr int stages = 4;
inline constexpr int warp_rows = 16;

struct wgmma_problem {
  CUtensorMap left, right;
  CUtensorMap output;  ///< Only as far as each row's last whole 16 bytes, since TMA stores no less.
  void* output_data;
  std::int64_t output_stride;
  int rows, columns;
  int k_steps;
  tile_schedule schedule;
  coefficient alpha, beta;
};

struct stage_storage {
  operand_box left[tile_rows / box_extent];
  operand_box right[tile_columns / box_extent];
};

struct alignas(swizzle_period_bytes) output_box {
  std::byte bytes[warp_rows * line_bytes];
};

struct wgmma_storage {
  stage_storage ring[stages];
  output_box outgoing[consumer_warps][2];
  mbarrier filled[stages];   ///< The stage's bytes have landed.
  mbarrier drained[stages];  ///< Every consumer warp of the cluster is done with it.
};

template <bool IsKContiguous>
__device__ constexpr box_origin origin_of(int index, int k) {
  return IsKContiguous ? box_origin{k, index} : box_origin{index, k};
}

template <bool IsLeftKContiguous, bool IsRightKContiguous>
__device__ __forceinline__ void produce(const wgmma_problem& problem, wgmma_storage& shared) {
  constexpr std::uint16_t whole_cluster = (1 << cluster_blocks) - 1;
  ring_position<stages> at;
  problem.schedule.for_each_tile([&]<int Columns>(tile_origin tile, tile_width<Columns>) {
    constexpr int right_boxes = Columns / box_extent;
    for (int step = 0; step < problem.k_steps; ++step, at.advance()) {
      stage_storage& stage = shared.ring[at.stage];
      mbarrier& filled = shared.filled[at.stage];
      shared.drained[at.stage].wait(at.parity ^ 1);
      filled.arrive_expecting((consumers + right_boxes) * sizeof(operand_box));  // The other block's share included.

      const int k = step * box_extent;
#pragma unroll
      for (int box = 0; box < consumers; ++box) {
        load_box(&stage.left[box], problem.left, origin_of<IsLeftKContiguous>(tile.row + box * box_extent, k), filled);
      }
      for (int box = blockIdx.x; box < right_boxes; box += cluster_blocks) {
        const box_origin from = origin_of<IsRightKContiguous>(tile.column + box * box_extent, k);
        multicast_box(&stage.right[box], problem.right, from, filled, whole_cluster);
      }
    }
  });
}

/// sums = alpha sums + beta C, for the 16 rows of a warp.
template <class T, int Columns>
__device__ __forceinline__ void scale_and_blend(const wgmma_problem& problem, accumulator<Columns>& sums,
                                                tile_origin warp_tile, float alpha, float beta) {
  if (alpha != 1) {
#pragma unroll
    for (int i = 0; i < Columns / 2; ++i) sums.values[i] = alpha == 0 ? 0 : alpha * sums.values[i];
  }
  if (beta == 0) return;

  const int lane = threadIdx.x % 32, first_column = warp_tile.column + lane % 4 * 2;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = warp_tile.row + lane / 4 + 8 * half;
    const int columns_here = row < problem.rows ? problem.columns - first_column : 0;
    const T* old = static_cast<const T*>(problem.output_data) + row * problem.output_stride + first_column;
#pragma unroll
    for (int i = 0; i < Columns / 4; ++i) {
      const int column = i / 2 * 8 + i % 2;
      sums.values[i / 2 * 4 + 2 * half + i % 2] += beta * (column < columns_here ? float(old[column]) : 0.0f);
    }
  }
}

/// The last few columns, which the tensor map leaves out, if they lie in this box.
template <class T>
__device__ __forceinline__ void store_ragged_edge(const wgmma_problem& problem, tile_origin at, const output_box& box) {
  const int lane = threadIdx.x % 32, row = at.row + lane, first = problem.columns / 8 * 8;
  if (lane >= warp_rows || row >= problem.rows || first < at.column || first >= at.column + box_extent) return;
  const T* from = reinterpret_cast<const T*>(box.bytes + swizzled(lane, (first - at.column) / 8));
  T* to = static_cast<T*>(problem.output_data) + row * problem.output_stride;
#pragma unroll 1
  for (int column = first; column < problem.columns; ++column) to[column] = from[column - first];
}

/// A warp sends its rows out 64 columns at a time, through two boxes of its own, and so waits for no other warp.
template <class T, int Columns>
__device__ __forceinline__ void store_rows(const wgmma_problem& problem, const accumulator<Columns>& sums,
                                           tile_origin warp_tile, output_box (&outgoing)[2]) {
  const unsigned lane = threadIdx.x % 32;
#pragma unroll
  for (int piece = 0; piece < Columns / box_extent; ++piece) {
    output_box& box = outgoing[piece % 2];
    if (lane == 0) wait_for_stores<1>();
    __syncwarp();
#pragma unroll
    for (int chunk = 0; chunk < 8; chunk += 2) {
      std::uint32_t pairs[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int first = 4 * (8 * piece + chunk) + 2 * i;
        pairs[i] = narrow_pair<T>(sums.values[first], sums.values[first + 1]);
      }
      store_matrices(shared_address(&box) + swizzled(lane % 16, chunk + lane / 16), pairs);
    }
    fence_for_store();
    __syncwarp();
    const tile_origin at{warp_tile.row, warp_tile.column + piece * box_extent};
    if (lane == 0 && problem.columns >= 8) store_box(problem.output, {at.column, at.row}, &box);
    if (problem.columns % 8 != 0) store_ragged_edge<T>(problem, at, box);
  }
}

template <class T, bool IsLeftKContiguous, bool IsRightKContiguous>
__device__ __forceinline__ void consume(const wgmma_problem& problem, wgmma_storage& shared, int warp) {
  const unsigned lane = threadIdx.x % 32;
  const auto release = [&](unsigned stage) {
    if (lane < cluster_blocks) shared.drained[stage].arrive_in(lane);
  };
  const float alpha = problem.alpha.get(), beta = problem.beta.get();

  ring_position<stages> at;
  problem.schedule.for_each_tile([&]<int Columns>(tile_origin tile, tile_width<Columns>) {
    accumulator<Columns> sums;

    // One batch is always in flight, so a stage is released a step after it was issued.
    unsigned previous = 0;
    for (int step = 0; step < problem.k_steps; ++step, at.advance()) {
      const stage_storage& stage = shared.ring[at.stage];
      shared.filled[at.stage].wait(at.parity);
      sums.begin_batch();
#pragma unroll
      for (int slice = 0; slice < box_extent / 16; ++slice) {
        sums.template multiply_add<T, IsLeftKContiguous, IsRightKContiguous>(
            describe<IsLeftKContiguous>(&stage.left[warp / 4], slice), describe<IsRightKContiguous>(stage.right, slice),
            step > 0 || slice > 0);
      }
      sums.end_batch();
      sums.wait_for_previous();
      if (step > 0) release(previous);
      previous = at.stage;
    }
    sums.wait_for_all();
    release(previous);

    const tile_origin warp_tile{tile.row + warp * warp_rows, tile.column};
    scale_and_blend<T>(problem, sums, warp_tile, alpha, beta);
    store_rows<T>(problem, sums, warp_tile, shared.outgoing[warp]);
  });
  if (lane == 0) wait_for_stores<0>();
}

template <class T, bool IsLeftKContiguous, bool IsRightKContiguous>
__global__ void __launch_bounds__(block_threads, 1) gemm_wgmma(const __grid_constant__ wgmma_problem problem) {
  extern __shared__ wgmma_storage aligned_storage[];
  wgmma_storage& shared = aligned_storage[0];

  if (threadIdx.x == 0) {
    prefetch(problem.left);
    prefetch(problem.right);
    for (int stage = 0; stage < stages; ++stage) {
      shared.filled[stage].initialise(1);
      shared.drained[stage].initialise(consumer_warps * cluster_blocks);
    }
    mbarrier::publish();
  }
  platform::cluster_arrive_relaxed();
  platform::cluster_wait();
  take_turn();

  // The shuffle shows the compiler that a warp agrees on this, which keeps descriptors in uniform registers.
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp < 4) {
    shrink_registers<40>();
    if (threadIdx.x == 0) produce<IsLeftKContiguous, IsRightKContiguous>(problem, shared);
  } else {
    grow_registers<232>();
    consume<T, IsLeftKContiguous, IsRightKContiguous>(problem, shared, warp - 4);
  }

  // No block may return while the other can still arrive at its barriers.
  __syncwarp();
  platform::cluster_arrive_relaxed();
  platform::cluster_wait();
}

}  // namespace gantry::detail::hopper
