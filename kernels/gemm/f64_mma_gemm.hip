// The GEMM for BLAS's four types, on the f64 matrix instructions where a device has fast ones.
//
// f32 takes it too, and is widened as it leaves shared memory. On an H100 those instructions are faster than plain f32
// arithmetic, and they round less.
#include "kernels/core/dependent_launch.hpp"
#include "kernels/gemm/epilogues/f64_mma_epilogue.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/loaders/f64_mma_loader.hpp"
#include "kernels/gemm/main_loops/f64_mma_loop.hpp"

namespace gantry::detail {

struct f64_mma_problem {
  split_k_scheduler scheduler;
  f64_mma_source left, right;
  gemm_triangles triangles;
  gemm_problem common;
};

/// A loader knows at compile time which way its operand lies, so each of the four cases has its own copy of the loop.
template <bool IsLeftAlongK, bool IsRightAlongK, class Core, class T, f64_mma_tile Tile>
__device__ __forceinline__ void accumulate(f64_mma_accumulator<Core, T, Tile>& sums, const f64_mma_problem& problem,
                                           tile_origin tile, step_range steps) {
  f64_mma_loader<Core, T, Tile.rows, true, IsLeftAlongK> left(problem.common, problem.left, tile.batch, tile.row,
                                                              steps.first, sums.first_row());
  f64_mma_loader<Core, T, Tile.columns, false, IsRightAlongK> right(problem.common, problem.right, tile.batch,
                                                                    tile.column, steps.first, sums.first_column());
  f64_mma_loop(sums, left, right, steps);
}

template <class T, int Size>
inline constexpr f64_mma_tile tile_for = f64_mma_tile::of(sizeof(T), is_complex_number<T>, Size);

template <class Core>
inline constexpr int f64_mma_threads = f64_mma_tile::warps * Core::lanes;

template <class Core, class T, int Size>
__global__ void __launch_bounds__(f64_mma_threads<Core>, (tile_for<T, Size>.resident_blocks))
    f64_mma_gemm(const GANTRY_GRID_CONSTANT f64_mma_problem given) {
  const f64_mma_problem& problem = in_place(&given);
  const gemm_problem& common = problem.common;
  constexpr f64_mma_tile shape = tile_for<T, Size>;
  using triangular = triangular_scheduler<shape.rows, shape.columns, shape.depth()>;
  if (!problem.scheduler.has_tile()) return;
  const tile_origin tile = problem.scheduler.tile();
  if (triangular::skips(problem.triangles, tile)) return;

  wait_and_allow_next_launch();

  f64_mma_accumulator<Core, T, tile_for<T, Size>> sums;
  const step_range steps = common.part_depth > 0 ? problem.scheduler.steps(common, tile)
                                                 : triangular::steps(problem.triangles, common.k, tile);
  if (steps.first < steps.end && common.alpha.get<T>() != T{}) {
    const bool right = problem.right.is_along_k;
    if (problem.left.is_along_k) {
      right ? accumulate<true, true>(sums, problem, tile, steps) : accumulate<true, false>(sums, problem, tile, steps);
    } else {
      right ? accumulate<false, true>(sums, problem, tile, steps)
            : accumulate<false, false>(sums, problem, tile, steps);
    }
    sums.add_waiting();
  }
  block_sync();
  sums.deposit(shared_memory<T>());
  f64_mma_epilogue<T, tile_for<T, Size>, f64_mma_threads<Core>>(common, problem.triangles, tile, shared_memory<T>());
}

template <class Core, class T>
constexpr int offered_size(int wanted) {
  const bool is_offered =
      f64_mma_tile::is_offered(wanted, is_complex_number<T>, !std::is_same_v<Core, fma_core>, Core::lanes);
  return is_offered ? wanted : f64_mma_tile::medium;
}

bound_launch<gemm_description> plan_f64_mma_gemm(const gemm_description& shape, const gemm_config& config) {
  void (*kernel)(f64_mma_problem) = nullptr;
  int threads = 0;
  const auto use = [&]<class Core>(Core) {
    threads = f64_mma_threads<Core>;
    kernel = with_number(shape.output.type, [&]<class T>(T) {
      constexpr int medium = f64_mma_tile::medium, small = offered_size<Core, T>(f64_mma_tile::small),
                    large = offered_size<Core, T>(f64_mma_tile::large);
      return std::array{f64_mma_gemm<Core, T, small>, f64_mma_gemm<Core, T, medium>, f64_mma_gemm<Core, T, large>}.at(
          config.mma_tile);
    });
  };
  config.loop == main_loop::f64_mma
      ? with_matrix_cores(arch_of(capabilities()), [&](auto /*core*/, auto f64_core) { use(f64_core); })
      : use(fma_core());

  const f64_mma_tile tile = f64_mma_tile::of(shape.output.type, config.mma_tile);
  const split_k_scheduler scheduler(shape, tile.rows, tile.columns, tile.depth());
  return {scheduler.grid_of(config.splits).with(block(threads), dynamic_shared(tile.shared_bytes())), kernel,
          [=](const gemm_description& common) {
            return f64_mma_problem{scheduler,
                                   {common, common.left, tile.rows, threads},
                                   {common, common.right, tile.columns, threads},
                                   common.triangles,
                                   common};
          }};
}

}  // namespace gantry::detail
