// The GEMM on mma.sync and on MFMA.
//
// Where the output has too few tiles to fill the device, the blocks of a cluster split K and add their sums through
// distributed shared memory. That takes no workspace, no second launch and no atomics.
#pragma once

#include "kernels/core/dependent_launch.hpp"
#include "kernels/gemm/epilogues/shared_epilogue.hpp"
#include "kernels/gemm/main_loops/mma_loop.hpp"

namespace gantry::detail {

struct mma_problem {
  split_k_scheduler scheduler;
  mma_loop_arguments loop;
  gemm_description common;
};

/// `MendsScales` is for f16 beside 4-bit weights. It would cost bf16 up to 4%.
template <class Core, int TileIndex, class Sum, bool MendsScales = false>
__global__ void __launch_bounds__(mma_tiles[TileIndex].warps() * Core::lanes, mma_tiles[TileIndex].resident_blocks())
    mma_gemm(const GANTRY_GRID_CONSTANT mma_problem given) {
  const mma_problem& problem = in_place(&given);
  const gemm_description& common = problem.common;
  constexpr mma_tile shape = mma_tiles[TileIndex];
  using accumulator = mma_accumulator<Core, shape, Sum>;

  if (!problem.scheduler.has_tile()) return;
  const tile_origin tile = problem.scheduler.tile();
  const step_range steps = problem.scheduler.steps(common, tile);
  const typename accumulator::left_loader left(common, common.left, problem.loop.left, tile.batch, tile.row);
  const typename accumulator::right_loader right(common, common.right, problem.loop.right, tile.batch, tile.column);
  wait_and_allow_next_launch();

  accumulator sums;
  mma_loop<MendsScales>(sums, problem.loop, common, left, right, tile, steps);

  block_sync();
  auto& output = *shared_memory<shared_epilogue<Sum, shape.rows, shape.columns, shape.warps_deep>>();
  sums.deposit(output);
  output.template finish<MendsScales>(common, tile);
}

}  // namespace gantry::detail
