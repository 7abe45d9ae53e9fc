// The GEMM on plain fused multiply-adds. With a general source it takes any operands, on any device.
#include "kernels/core/dependent_launch.hpp"
#include "kernels/gemm/epilogues/shared_epilogue.hpp"
#include "kernels/gemm/grouped/group_scheduler.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/main_loops/fma_loop.hpp"

namespace gantry::detail {

template <class Scheduler>
struct fma_problem {
  gemm_description common;
  Scheduler scheduler;
  bool is_left_along_k, is_right_along_k;
};

template <class Source, class Problem>
__device__ __forceinline__ void multiply_tile_by_fma(const Problem& problem, const gemm_description& common,
                                                     tile_origin tile, step_range steps) {
  using sum = typename Source::sum;
  constexpr int owned = Source::tile / 16;
  wait_and_allow_next_launch();

  __shared__ union {
    fma_slabs<Source> slabs;
    shared_epilogue<sum, 64, Source::tile> staged;
  } shared;
  slab_loader<Source> left({common, common.left, tile.batch}, tile.row, problem.is_left_along_k);
  slab_loader<Source> right({common, common.right, tile.batch}, tile.column, problem.is_right_along_k);

  sum sums[owned][owned] = {};
  fma_loop(sums, shared.slabs, left, right, steps);

  block_sync();
#pragma unroll 1
  for (int patch = 0; patch < owned / 4; ++patch) {  // Each pass takes 64 rows.
#pragma unroll
    for (int i = 0; i < owned; ++i) {
      if (i / 4 != patch) continue;
#pragma unroll
      for (int j = 0; j < owned; ++j)
        shared.staged.store(0, fma_owned(fma_row_lane(), i % 4), fma_owned(fma_column_lane(), j), sums[i][j]);
    }
    shared.staged.finish(common, {tile.batch, tile.row + fma_owned(0, 4 * patch), tile.column});
  }
}

template <class Source>
__global__ void __launch_bounds__(fma_threads, 2)
    fma_gemm(const GANTRY_GRID_CONSTANT fma_problem<split_k_scheduler> given) {
  const auto& problem = in_place(&given);
  if (!problem.scheduler.has_tile()) return;
  const tile_origin tile = problem.scheduler.tile();
  multiply_tile_by_fma<Source>(problem, problem.common, tile, problem.scheduler.steps(problem.common, tile));
}

__global__ void __launch_bounds__(fma_threads, 2)
    fma_grouped_gemm(const GANTRY_GRID_CONSTANT fma_problem<group_scheduler> given) {
  const auto& problem = in_place(&given);
  tile_origin tile;
  if (const gemm_description* const own = problem.scheduler.enter(problem.common, tile))
    multiply_tile_by_fma<general_source<float>>(problem, *own, tile,
                                                step_range(static_cast<int>(divide_up(own->k, fma_depth))));
}

bound_launch<gemm_description> plan_fma_grouped_gemm(const gemm_description& shape) {
  const group_scheduler scheduler(shape, general_source<float>::tile);
  return {scheduler.options().with(block(fma_threads)), fma_grouped_gemm, [=](const gemm_description& problem) {
            return fma_problem<group_scheduler>{problem, scheduler, follows_k(problem.left), follows_k(problem.right)};
          }};
}

bound_launch<gemm_description> plan_fma_gemm(const gemm_description& shape, const gemm_config& config) {
  const auto packed = [&](auto access) {
    if (shape.has_windows()) return fma_gemm<vectorized_source<vectorized_access<float>, 64, true>>;
    return config.tile_rows == 64 ? fma_gemm<vectorized_source<vectorized_access<float>, 64>>
                                  : fma_gemm<vectorized_source<typename decltype(access)::type, 128>>;
  };
  const auto general = shape.sums_integers() ? fma_gemm<general_source<integer_sum>> : fma_gemm<general_source<float>>;
  const split_k_scheduler scheduler(shape, config.tile_rows, config.tile_columns, fma_depth);
  return {scheduler.grid_of(config.splits).with(block(fma_threads)),
          config.loop == main_loop::vectorized_fma ? with_vectorized_access(shape.left.values.type, packed) : general,
          [=](const gemm_description& problem) {
            return fma_problem<split_k_scheduler>{problem, scheduler, follows_k(problem.left),
                                                  follows_k(problem.right)};
          }};
}

}  // namespace gantry::detail
