
#include "kernels/core/dependent_launch.hpp"
#include "kernels/gemm/epilogues/shared_epilogue.hpp"
#include "kernels/gemm/grouped/group_scheduler.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/long_k.hpp"
#include "kernels/gemm/main_loops/mma_loop.hpp"

namespace gantry::detail {

// The GEMM on mma.sync and on MFMA.
//
// Where the output has too few tiles to fill the device, the blocks of a cluster split K and add their sums through
// distributed shared memory. That takes no workspace, no second launch and no atomics.

template <class Scheduler>
struct mma_problem {
  Scheduler scheduler;
  mma_loop_arguments loop;
  gemm_description common;
};

template <class Core, int TileIndex, class Sum, bool DecodesToF16>
__device__ __forceinline__ void multiply_tile_by_mma(const mma_loop_arguments& loop, const gemm_description& common,
                                                     tile_origin tile, step_range steps) {
  constexpr mma_tile shape = mma_tiles[TileIndex];
  using accumulator = mma_accumulator<Core, shape, Sum>;
  const typename accumulator::left_loader left(common, common.left, loop.left, tile.batch, tile.row);
  const typename accumulator::right_loader right(common, common.right, loop.right, tile.batch, tile.column);
  wait_and_allow_next_launch();

  accumulator sums;
  mma_loop<DecodesToF16>(sums, loop, common, left, right, tile, steps);

  block_sync();
  auto& output = *shared_memory<shared_epilogue<Sum, shape.rows, shape.columns, shape.warps_deep>>();
  sums.deposit(output);
  output.template finish<DecodesToF16>(common, tile);
}

/// Beside 4-bit weights, f16 has a kernel of its own. It must mend large scales, which would cost bf16 up to 4%.
template <class Core, int TileIndex, class Sum, bool DecodesToF16 = false>
__global__ void __launch_bounds__(mma_tiles[TileIndex].warps() * Core::lanes, mma_tiles[TileIndex].resident_blocks())
    mma_gemm(const GANTRY_GRID_CONSTANT mma_problem<split_k_scheduler> given) {
  const auto& problem = in_place(&given);
  if (!problem.scheduler.has_tile()) return;
  const tile_origin tile = problem.scheduler.tile();
  multiply_tile_by_mma<Core, TileIndex, Sum, DecodesToF16>(problem.loop, problem.common, tile,
                                                           problem.scheduler.steps(problem.common, tile));
}

/// With 64 lanes, the larger tile's sums would leave no shared memory for a group's description.
template <class Core>
constexpr int grouped_tile = Core::lanes == 32 ? 2 : 1;

template <class Core>
__global__ void __launch_bounds__(mma_tiles[grouped_tile<Core>].warps() * Core::lanes)
    mma_grouped_gemm(const GANTRY_GRID_CONSTANT mma_problem<group_scheduler> given) {
  const auto& problem = in_place(&given);
  tile_origin tile;
  const gemm_description* const own = problem.scheduler.enter(problem.common, tile);
  if (own == nullptr) return;
  constexpr int step_packs = mma_tiles[grouped_tile<Core>].slabs * slab_bytes / 16;
  const int k = static_cast<int>(own->k), depth = step_packs * own->left.values.type.per_pack();
  mma_loop_arguments loop = problem.loop;
  for (staging* each : {&loop.left, &loop.right}) each->whole_steps = min(each->whole_steps, k / depth);
  multiply_tile_by_mma<Core, grouped_tile<Core>, float, false>(loop, *own, tile, step_range((k + depth - 1) / depth));
}

namespace {

using mma_kernel = void (*)(mma_problem<split_k_scheduler>);

template <class Core, int Index = 0>
mma_kernel kernel_for(int tile_index, const gemm_description& shape) {
  if constexpr (Index + 1 < mma_tiles.size()) {
    if (tile_index != Index) return kernel_for<Core, Index + 1>(tile_index, shape);
  }
  if constexpr (mma_tiles[Index].has_4_bits) {
    if (shape.left.values.type == data_type::f16) return mma_gemm<Core, Index, float, true>;
  } else {
    if (shape.sums_integers()) return mma_gemm<Core, Index, integer_sum>;
  }
  return mma_gemm<Core, Index, float>;
}

staging staging_of(const gemm_description& problem, const gemm_operand& operand, const gemm_config& config) {
  const matrix_view& values = operand.values;
  if (!is_copied_whole(problem, operand, config.loop))
    return {arrangement::scattered, multiplied_type(problem, operand, config.loop)};
  const arrangement source = arrangement_of(operand);
  const std::int64_t depth = mma_tiles.at(config.mma_tile).depth(problem);
  return {source, values.type,
          bytes_of(values.type, source == arrangement::along_k ? values.row_stride : values.column_stride),
          bytes_of(values.type, std::min(depth, problem.k) * values.column_stride),
          problem.is_windowed(operand) ? 0 : static_cast<int>(problem.k / depth)};
}

}  // namespace

bound_launch<gemm_description> plan_mma_grouped_gemm(const gemm_description& shape) {
  return with_matrix_cores(arch_of(capabilities()), [&]<class Core>(Core, auto /*f64_core*/) {
    constexpr mma_tile tile = mma_tiles[grouped_tile<Core>];
    static constexpr gemm_config config{.loop = main_loop::mma, .mma_tile = grouped_tile<Core>, .stages = 3};
    const group_scheduler scheduler(shape, tile.rows);
    return bound_launch<gemm_description>(
        scheduler.options().with(block(tile.warps() * Core::lanes), dynamic_shared(tile.shared_bytes(config.stages))),
        mma_grouped_gemm<Core>, [=](const gemm_description& common) {
          return mma_problem<group_scheduler>{
              scheduler,
              {config.stages, staging_of(common, common.left, config), staging_of(common, common.right, config)},
              common};
        });
  });
}

bound_launch<gemm_description> plan_mma_gemm(const gemm_description& shape, const gemm_config& config) {
  const mma_tile& tile = mma_tiles.at(config.mma_tile);
  const mma_kernel kernel = with_matrix_cores(arch_of(capabilities()), [&]<class Core>(Core, auto /*f64_core*/) {
    return kernel_for<Core>(config.mma_tile, shape);
  });
  const split_k_scheduler scheduler(shape, tile.rows, tile.columns, tile.depth(shape));
  const std::int64_t block_size = std::min(shape.quantization.right.block_size, round_up(shape.k, 32));
  const mma_loop_arguments loop{.stages = config.stages,
                                .chunks_per_block = divisor(divide_up(block_size, 32)),
                                .last_block = static_cast<int>((shape.k - 1) / block_size)};
  return {scheduler.grid_of(config.splits)
              .with(block(tile.warps() * capabilities().warp_size), dynamic_shared(tile.shared_bytes(config.stages))),
          kernel, [=](const gemm_description& common) {
            mma_problem<split_k_scheduler> problem{scheduler, loop, common};
            problem.loop.left = staging_of(common, common.left, config);
            problem.loop.right = staging_of(common, common.right, config);
            return problem;
          }};
}

}  // namespace gantry::detail
