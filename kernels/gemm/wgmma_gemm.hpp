// The warp-specialised, persistent GEMM on Hopper.
//
// A block is three warpgroups around a TMA pipeline. The first is the producer. The other two are the consumers, and
// each multiplies 64 rows of a tile of 128 by up to 256. Two blocks form a cluster on neighbouring tiles that need the
// same part of one operand. Each fetches half of that part and multicasts it to both, which saves up to a third of the
// reads from L2. Clusters stay resident and walk the output, so one tile's loads overlap the stores of the tile before.
//
// Where there are too few tiles to fill the device, a cluster of up to 8 blocks takes one tile instead, and splits K.
#pragma once

#include "kernels/core/dependent_launch.hpp"
#include "kernels/gemm/epilogues/wgmma_epilogue.hpp"
#include "kernels/gemm/loaders/block_scales.hpp"
#include "kernels/gemm/loaders/tma_loader.hpp"
#include "kernels/gemm/main_loops/wgmma_loop.hpp"
#include "kernels/gemm/schedulers/cluster_roles.hpp"

namespace gantry::detail::sm90 {

/// The four parts of a dense GEMM. Another kind of GEMM names other parts. f32 stands for tf32. Two types of one size
/// may share a kernel, since most of its code is the epilogue.
template <data_type Usual, data_type Other, class Scheduler = work_iterator<paired_block<>>,
          epilogue_kind Kind = epilogue_kind::general>
struct dense_gemm {
  using scheduler = Scheduler;
  using scales = no_block_scales;
  template <bool HasWindows>
  using loader = tma_loader<HasWindows, Usual == data_type::f32>;
  using epilogue = wgmma_epilogue<Usual, Scheduler::most_columns, Kind>;
  using main_loop = wgmma_loop<Usual, Other, Scheduler::most_columns, Scheduler::multicast_blocks, epilogue>;

  static constexpr int step_depth = box_row_bytes * 8 / bits_of(Usual);
  static constexpr bool may_have_windows = !is_ocp_f8(Usual) && !Scheduler::has_groups;
  static constexpr bool may_keep_sums = epilogue::may_keep_sums(Scheduler::most_columns);
};

template <class Scheduler>
struct block_scaled_gemm : dense_gemm<data_type::f8_e4m3, data_type::f8_e4m3, Scheduler> {
  using scales = block_scale_loader;
};

/// Waits until the whole cluster has set up its barriers, and until the previous launch has ended.
__device__ __forceinline__ void await_start() {
  platform::cluster_wait();
  wait_and_allow_next_launch();
}

template <class Parts, bool HasWindows>
__device__ __forceinline__ void produce(const wgmma_problem& problem, wgmma_storage& shared, int warp) {
  pipeline_state at{problem.stages};
  bool has_started = false;
  for (typename Parts::scheduler work(problem); work.has_work(); work.advance()) {
    const block_tile tile = work.tile();
    const typename Parts::template loader<HasWindows> loader(problem, tile, warp);
    const int first_k = work.first_k(tile, Parts::step_depth),
              depth = work.steps(tile, Parts::step_depth) * Parts::step_depth;
    if (!std::exchange(has_started, true)) await_start();  // The first loads are worked out before this wait.
#pragma unroll 1
    for (int k = first_k; k < first_k + depth; k += Parts::step_depth, at.advance()) {
      operand_box* stage = shared.ring + at.stage * problem.stage_boxes;
      loader.start(stage, k, shared.pipeline.acquire(at, loader.bytes()));
      if constexpr (Parts::scheduler::multicast_blocks == 1 && !HasWindows) {
        const int ahead = k + problem.stages * Parts::step_depth;
        if (ahead < first_k + depth) loader.prefetch(ahead, ahead / Parts::step_depth);
      }
    }
  }
  if (!has_started) await_start();
  shared.pipeline.drain(at);
}

template <class Parts>
__device__ __forceinline__ void consume(const wgmma_problem& problem, wgmma_storage& shared, int warp) {
  typename Parts::epilogue output(problem, shared, warp);
  typename Parts::main_loop loop(problem, shared, output, warp);
  for (typename Parts::scheduler work(problem); work.has_work(); work.advance()) {
    block_tile tile = work.tile();
    typename Parts::epilogue::tile_sums sums;
    constexpr bool has_groups = Parts::scheduler::has_groups;
    if (has_groups && tile.row + warp / 4 * box_rows >= tile.end_row) {
      loop.skip(work.steps(tile, Parts::step_depth));
      output.store_nothing();
      continue;
    }
    tile.row += warp * warp_rows;
    loop.multiply(sums, tile.columns, work.steps(tile, Parts::step_depth), work.is_last(),
                  typename Parts::scales(problem, shared, warp, tile, work.first_k(tile, Parts::step_depth)));
    const bool may_keep = Parts::may_keep_sums && problem.keeps_sums && work.is_next_tile_whole();
    if constexpr (has_groups) {
      if (!work.place_rows(tile)) {
        output.store_to_end_row(sums, tile);
        continue;
      }
    }
    if (work.gather(problem, shared, sums, warp, tile)) output.store(sums, tile, may_keep);
  }
  if constexpr (Parts::may_keep_sums && Parts::scheduler::has_groups) {
#pragma unroll 1
    for (int piece = 0; piece < most_tile_columns / 64; ++piece) output.send_kept(piece);
  }
  output.drain();
}

template <class Parts>
__global__ void __launch_bounds__(block_threads, 1) wgmma_gemm(const __grid_constant__ wgmma_problem problem) {
  extern __shared__ wgmma_storage aligned_storage[];
  wgmma_storage& shared = aligned_storage[0];
  constexpr int multicast_blocks = Parts::scheduler::multicast_blocks;

  // The shuffle shows the compiler that a warp agrees on this, which keeps descriptors in uniform registers.
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);

  // A warp sets up one barrier at a time, so each consumer warp takes one stage.
  static_assert(most_stages == consumer_warps);
  if (const int stage = warp - producer_warps; stage >= 0 && is_elected()) {
    shared.pipeline.initialise(stage, producer_warps, problem.busy_warps * multicast_blocks);
    if (multicast_blocks == 1) shared.gathered[stage].initialise(1);
    mbarrier::publish();
  }
  __syncwarp();
  platform::cluster_arrive_relaxed();
  if (const int side = warp - producer_warps; side >= 0 && side <= output_side && is_elected()) {
    if (side != output_side || problem.mapped_columns > 0) prefetch(problem.maps[side]);
  }

  if (warp < producer_warps) {
    shrink_registers<40>();
    const bool has_windows = Parts::may_have_windows && problem.has_windows;
    if (!is_elected()) return;  // If idle lanes stayed, the elected lane's waits would spin instead of sleeping.
    has_windows ? produce<Parts, true>(problem, shared, warp) : produce<Parts, false>(problem, shared, warp);
  } else if (warp - producer_warps < problem.busy_warps) {
    grow_registers<232>();
    await_start();
    consume<Parts>(problem, shared, warp - producer_warps);
  }
}

}  // namespace gantry::detail::sm90
