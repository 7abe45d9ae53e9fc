// The main loop on mma.sync and on MFMA.
//
// A block's warps all copy and all multiply, around a ring of stages in shared memory. Where the output has too few
// tiles to fill the device, the blocks of a cluster each take a part of k, and add their sums through one another's
// shared memory: no workspace, no second launch, and no atomics.
//
// One kernel serves several types and transposes. Its outer loop fills the steps that are ragged, gathered or windowed,
// and picks the inner loop for the inputs at hand. That one decides nothing, and runs while the steps are whole.
#pragma once

#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"
#include "kernels/product/mma_warp_tile.hpp"
#include "kernels/product/step_range.hpp"

namespace gantry::detail {

struct mma_problem {
  tile_order tiles;
  int steps, part_steps, stages;
  staging left, right;
  divisor chunks_per_block;  ///< Of 4-bit weights.
  int last_block;
  product common;
};

/// The grid's x splits k, and is a cluster. `MendsScales` is for f16 beside 4-bit weights, and would cost bf16 up to
/// 4%.
template <class Core, int TileIndex, class Sum, bool MendsScales = false>
__global__ void __launch_bounds__(mma_tiles[TileIndex].warps() * Core::lanes, mma_tiles[TileIndex].resident_blocks())
    mma_product(const GANTRY_GRID_CONSTANT mma_problem given) {
  const mma_problem& problem = in_place(&given);
  constexpr mma_tile shape = mma_tiles[TileIndex];
  constexpr int chunks_per_step = 4 * shape.slabs, stage_packs = shape.stage_bytes() / sizeof(pack);
  using own_tile = warp_tile<Core, shape, Sum>;
  const product& common = problem.common;
  if (index_along_yz() >= problem.tiles.count()) return;

  const tile_origin tile = problem.tiles.origin_of(static_cast<int>(index_along_yz()));
  const auto steps = step_range::of_part(common.part_of(tile.batch), problem.part_steps, problem.steps);
  const typename own_tile::left_stage left(common, common.left, problem.left, tile.batch, tile.row);
  const typename own_tile::right_stage right(common, common.right, problem.right, tile.batch, tile.column);

  // The copies run `ahead` steps before the arithmetic. Each refills the stage that the last step has just left.
  const int ahead = problem.stages - 1, whole_end = min(min(left.whole_steps(), right.whole_steps()), steps.end);
  int step = steps.first - ahead, stage = 0;
  const auto left_part = [&] { return shared_memory<pack>() + stage; };
  const auto right_part = [&] { return left_part() + own_tile::left_stage::packs; };
  const auto await_step = [&] {
    wait_for_copies(ahead - 1);
    block_sync();
  };
  const auto refill = [&] {
    right.copy(right_part(), step + ahead, step + ahead < whole_end);
    left.copy(left_part(), step + ahead, step + ahead < whole_end);
    end_copy_group();
    stage = stage == ahead * stage_packs ? 0 : stage + stage_packs;
  };

  // The first copies start before anything else is set up, since a skinny product is over in a few steps.
  take_turn();
#pragma unroll 1
  for (; step < steps.first && step + ahead < whole_end; ++step) refill();

  factor_prefetch<own_tile::across * Core::packs, 16 / Core::packs> prefetch(
      common.right, common.batches, tile.batch, tile.column + own_tile::first_column() + Core::line_of(0));
  const auto fetch_factors = [&](int of_step) {
    const std::uint32_t chunk = chunks_per_step * of_step + 4 * own_tile::first_slab() + Core::chunk();
    prefetch.fetch(min(static_cast<int>(chunk / problem.chunks_per_block), problem.last_block));
  };
  if constexpr (shape.has_4_bits) fetch_factors(steps.first);

  own_tile sums;
  int inner_end = 0;
  const auto inner_loop = [&]<data_type Left, data_type Right, bool... Across>(
                              mma_inputs<Left, Right, Across...> inputs) GANTRY_INLINE_LAMBDA {
#pragma unroll 1
    do {
      if constexpr (bits_of(Right) == 4) {
        // Loads return in order, so the next factors are asked for before the refill, or they would wait for it.
        const auto factors = prefetch.template factors<small_float<Left>, MendsScales>(Right);
        fetch_factors(step + 1);
        await_step();
        refill();
        sums.multiply(inputs, left_part(), right_part(), factors);
      } else {
        await_step();
        refill();
        sums.multiply(inputs, left_part(), right_part());
      }
    } while (++step < inner_end);
  };

#pragma unroll 1
  while (step < steps.end) {
    if (step + ahead >= whole_end && step + ahead < steps.end) {  // A step that refill() passes over.
      block_sync();
      right.fill(right_part(), step + ahead);
      left.fill(left_part(), step + ahead);
      inner_end = step + 1;
    } else {
      inner_end = step + ahead < whole_end && whole_end < steps.end ? whole_end - ahead : steps.end;
    }
    if (step >= steps.first) {
      with_inputs<Core, mma_tiles[TileIndex].has_4_bits, Sum>(problem.left, problem.right, inner_loop);
    } else {
      refill();
      ++step;
    }
  }

  block_sync();
  auto& staged = *shared_memory<typename own_tile::staged>();
  sums.deposit(staged);
  staged.template finish<MendsScales>(common, tile);
}

}  // namespace gantry::detail
