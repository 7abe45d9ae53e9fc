// The main loop on Hopper.
//
// A block is three warpgroups around a ring of stages in shared memory. In the first, one thread fills the ring by
// TMA. The other two multiply, 64 rows each of a tile of 128 by up to 256. Two blocks form a cluster on neighbouring
// tiles that need the same part of one operand: each fetches half of it and multicasts that to both, which saves up to
// a third of the reads from L2. Clusters stay resident and walk the output, so one tile's loads overlap the last one's
// stores.
#pragma once

#include "kernels/core/take_turn.hpp"
#include "kernels/product/wgmma_epilogue.hpp"

namespace gantry::detail::hopper {

template <int StepDepth>
__device__ __forceinline__ void produce(const wgmma_problem& problem, wgmma_storage& shared) {
  const tile_schedule& schedule = problem.schedule;
  ring_position at{problem.stages};
  for (int turn = blockIdx.y; turn < schedule.turns(); turn += schedule.clusters()) {
    const block_tile tile = schedule.tile_of(turn, blockIdx.x);
    const int right_boxes = tile.columns / box_lines;
    const auto batch_in = [&](const mapped_matrix& matrix) {
      return static_cast<int>(matrix.batch_coordinates.offset_of(problem.common.batches, tile.batch));
    };
    const int left_batch = batch_in(problem.left), right_batch = batch_in(problem.right);

    for (int k = 0; k < problem.k_steps * StepDepth; k += StepDepth, at.advance()) {
      mbarrier& filled = shared.filled[at.stage];
      const auto fetch = [&](const mapped_matrix& matrix, int batch, int first_line, operand_box* to, int boxes, bool is_shared) {
#pragma unroll 1
        for (int box = is_shared ? blockIdx.x : 0; box < boxes; box += is_shared ? cluster_blocks : 1) {
          const int line = first_line + box * box_lines;
          const box_origin from = matrix.is_along_k ? box_origin{k, line, batch} : box_origin{line, k, batch};
          if (is_shared) {
            multicast_box(to + box, matrix.map, from, filled, (1 << cluster_blocks) - 1);
          } else {
            load_box(to + box, matrix.map, from, filled);
          }
        }
      };
      operand_box* stage = shared.ring + at.stage * problem.stage_boxes;
      shared.drained[at.stage].wait(at.parity ^ 1);
      filled.arrive_expecting((consumers + right_boxes) * sizeof(operand_box));  // The other block's share included.
      fetch(problem.left, left_batch, tile.row, stage, consumers, schedule.is_side_by_side());
      fetch(problem.right, right_batch, tile.column, stage + consumers, right_boxes, !schedule.is_side_by_side());
    }
  }
}

/// A consumer warp's place in the ring.
template <data_type Left, data_type Right>
class consumer {
 public:
  using sum = std::conditional_t<is_integer(Left), integer_sum, float>;
  using tile_sums = accumulator<sum, most_tile_columns>;

  __device__ consumer(const wgmma_problem& problem, wgmma_storage& shared, int warp)
      : problem_(problem), shared_(shared), left_box_(warp / 4), at_{problem.stages} {}

  /// Leaves the tile's sums in the first `columns` of `sums`. The instruction spells out the width and the transposes,
  /// so each has a loop of its own.
  __device__ __forceinline__ void multiply(tile_sums& sums, int columns) {
    if (columns == 256) return multiply<256>(sums);
    return columns == 128 ? multiply<128>(sums) : multiply<64>(sums);
  }

 private:
  template <int Columns>
  __device__ __forceinline__ void multiply(tile_sums& sums) {
    if constexpr (bits_of(Left) == 16) {
      const bool left = problem_.left.is_along_k, right = problem_.right.is_along_k;
      if (!left) return right ? accumulate<Columns, false, true>(sums) : accumulate<Columns, false, false>(sums);
      if (!right) return accumulate<Columns, true, false>(sums);
    } else if constexpr (is_ocp_f8(Left)) {
      if (!problem_.common.accumulates_fast) return accumulate_in_f32<Columns>(sums);
    }
    accumulate<Columns, true, true>(sums);
  }

  /// One batch is always in flight, so a stage is released a step after it was issued.
  template <int Columns, bool IsLeftAlongK, bool IsRightAlongK>
  __device__ __forceinline__ void accumulate(tile_sums& sums) {
    // A path around the loop would make ptxas copy the sums, and then run one instruction at a time (its note C7515).
    __builtin_assume(problem_.k_steps > 0);
    unsigned previous = 0;
#pragma unroll 1
    for (int step = 0; step < problem_.k_steps; ++step, at_.advance()) {
      issue<Columns, IsLeftAlongK, IsRightAlongK>(sums, await_stage(), 0, step > 0);
      wait_for_previous_batch();
      if (step > 0) release(previous);
      previous = at_.stage;
    }
    sums.wait_for_all();
    release(previous);
  }

  /// With 8-bit floats the instruction's own sums keep only about 14 bits. So it starts afresh at each step, and its
  /// result is added in f32. That takes a second accumulator, for which there is room at half the widest tile. While one
  /// warpgroup adds, the other multiplies.
  template <int Columns>
  __device__ __forceinline__ void accumulate_in_f32(tile_sums& sums) {
    constexpr int part_columns = Columns < 128 ? Columns : 128, parts = Columns / part_columns;
    accumulator<float, part_columns> part;
#pragma unroll
    for (int i = 0; i < Columns / 2; ++i) sums.values[i] = 0;
#pragma unroll 1
    for (int step = 0; step < problem_.k_steps; ++step, at_.advance()) {
      const operand_box* stage = await_stage();
#pragma unroll
      for (int p = 0; p < parts; ++p) {
        issue<part_columns, true, true>(part, stage, p * part_columns, false);
        part.wait_for_all();
        if (p == parts - 1) release(at_.stage);
#pragma unroll
        for (int i = 0; i < part.size; ++i) sums.values[p * part.size + i] += part.values[i];
      }
    }
  }

  template <int Columns, bool IsLeftAlongK, bool IsRightAlongK, class Sums>
  __device__ __forceinline__ void issue(Sums& sums, const operand_box* stage, int first_column, bool keeps) const {
    begin_batch();
#pragma unroll
    for (int slice = 0; slice < slices_per_box; ++slice) {
      sums.template multiply_add<Columns, Left, Right, IsLeftAlongK, IsRightAlongK>(
          describe<IsLeftAlongK>(stage + left_box_, slice),
          describe<IsRightAlongK>(stage + consumers + first_column / box_lines, slice), keeps || slice > 0);
    }
    end_batch();
  }

  __device__ __forceinline__ const operand_box* await_stage() const {
    shared_.filled[at_.stage].wait(at_.parity);
    return shared_.ring + at_.stage * problem_.stage_boxes;
  }

  __device__ __forceinline__ void release(unsigned stage) const {
    if (const unsigned lane = threadIdx.x % 32; lane < cluster_blocks) shared_.drained[stage].arrive_in(lane);
  }

  const wgmma_problem& problem_;
  wgmma_storage& shared_;
  int left_box_;
  ring_position at_;
};

template <data_type Left, data_type Right>
__device__ __forceinline__ void consume(const wgmma_problem& problem, wgmma_storage& shared, int warp) {
  const tile_schedule& schedule = problem.schedule;
  consumer<Left, Right> ring(problem, shared, warp);
  warp_output<typename decltype(ring)::sum> output(problem, shared.outgoing[warp]);
  for (int turn = blockIdx.y; turn < schedule.turns(); turn += schedule.clusters()) {
    block_tile tile = schedule.tile_of(turn, blockIdx.x);
    typename decltype(ring)::tile_sums sums;
    ring.multiply(sums, tile.columns);
    tile.row += warp * warp_rows;
    output.store(sums, tile);
  }
  output.drain();
}

/// f32 stands for tf32.
template <data_type Left, data_type Right>
__global__ void __launch_bounds__(block_threads, 1) wgmma_product(const __grid_constant__ wgmma_problem problem) {
  extern __shared__ wgmma_storage aligned_storage[];
  wgmma_storage& shared = aligned_storage[0];

  if (threadIdx.x == 0) {
    prefetch(problem.left.map);
    prefetch(problem.right.map);
    for (int stage = 0; stage < most_stages; ++stage) {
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
    if (threadIdx.x == 0) produce<line_bytes * 8 / bits_of(Left)>(problem, shared);
  } else {
    grow_registers<232>();
    consume<Left, Right>(problem, shared, warp - 4);
  }

  // No block may return while the other can still arrive at its barriers.
  __syncwarp();
  platform::cluster_arrive_relaxed();
  platform::cluster_wait();
}

}  // namespace gantry::detail::hopper
