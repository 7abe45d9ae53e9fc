// The main loop on mma.sync and on MFMA.
//
// One kernel serves several types and transposes. So an outer loop fills the steps that are ragged, gathered or
// windowed, and picks the inner loop for the inputs at hand. The inner loop makes no decisions, and runs while the
// steps are whole.
#pragma once

#include "kernels/arch/sm80/cp_async_pipeline.hpp"
#include "kernels/gemm/main_loops/mma_accumulator.hpp"
#include "kernels/gemm/schedulers/split_k.hpp"

namespace gantry::detail {

struct mma_loop_arguments {
  int stages;
  staging left, right;
  divisor chunks_per_block;  ///< The chunks of 32 weights that share a scale, for 4-bit weights.
  int last_block;
};

/// Adds the products of `steps` to `sums`. A loader has `whole_steps()`, `copy` for those steps, and `fill` for any.
template <bool DecodesToF16, class Core, mma_tile Tile, class Sum, class LeftLoader, class RightLoader>
__device__ __forceinline__ void mma_loop(mma_accumulator<Core, Tile, Sum>& sums, const mma_loop_arguments& given,
                                         const gemm_description& problem, const LeftLoader& left,
                                         const RightLoader& right, tile_origin tile, step_range steps) {
  using accumulator = mma_accumulator<Core, Tile, Sum>;
  constexpr int stage_packs = Tile.stage_bytes() / sizeof(pack);
  cp_async_pipeline pipeline(shared_memory<pack>(), given.stages, stage_packs);
  const int ahead = pipeline.ahead(), whole_end = min(min(left.whole_steps(), right.whole_steps()), steps.end);
  int step = steps.first - ahead;

  // Returns the stage to multiply.
  const auto refill = [&] {
    right.copy(pipeline.producer_stage() + LeftLoader::packs, step + ahead, step + ahead < whole_end);
    left.copy(pipeline.producer_stage(), step + ahead, step + ahead < whole_end);
    pipeline.commit();
    const pack* const landed = pipeline.consumer_stage();
    pipeline.advance();
    return landed;
  };

  // The first copies start before anything else is set up, because a skinny GEMM is over in a few steps.
#pragma unroll 1
  for (; step < steps.first && step + ahead < whole_end; ++step) refill();

  factor_prefetch<accumulator::across * Core::packs, 16 / Core::packs> prefetch(
      problem, problem.batches, tile.batch, tile.column + accumulator::first_column() + Core::row_of(0));
  const auto fetch_factors = [&](int of_step) {
    const std::uint32_t chunk = 4 * Tile.slabs * of_step + 4 * accumulator::first_slab() + Core::chunk();
    prefetch.fetch(min(static_cast<int>(chunk / given.chunks_per_block), given.last_block));
  };
  if constexpr (Tile.has_4_bits) fetch_factors(steps.first);

  int inner_end = 0;
  const auto inner_loop = [&]<data_type Left, data_type Right, bool... Across>(
                              mma_inputs<Left, Right, Across...> inputs) GANTRY_INLINE_LAMBDA {
#pragma unroll 1
    do {
      if constexpr (bits_of(Right) == 4) {
        // Loads return in order, so the next factors are requested before the refill. Otherwise they would wait for it.
        const auto factors =
            prefetch.template factors<small_float<Left>, DecodesToF16>(is_integer(Right) ? given.right.type.id : Right);
        fetch_factors(step + 1);
        pipeline.wait();
        const pack* const stage = refill();
        sums.multiply(inputs, stage, stage + LeftLoader::packs, factors);
      } else {
        pipeline.wait();
        const pack* const stage = refill();
        sums.multiply(inputs, stage, stage + LeftLoader::packs);
      }
    } while (++step < inner_end);
  };

#pragma unroll 1
  while (step < steps.end) {
    if (step + ahead >= whole_end && step + ahead < steps.end) {  // refill() skips such a step.
      block_sync();
      right.fill(pipeline.producer_stage() + LeftLoader::packs, step + ahead);
      left.fill(pipeline.producer_stage(), step + ahead);
      inner_end = step + 1;
    } else {
      inner_end = step + ahead < whole_end && whole_end < steps.end ? whole_end - ahead : steps.end;
    }
    if (step >= steps.first) {
      with_inputs<Core, Tile.has_4_bits, DecodesToF16, Sum>(given.left, given.right, inner_loop);
    } else {
      refill();
      ++step;
    }
  }
}

}  // namespace gantry::detail
