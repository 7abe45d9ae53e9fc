// The main loop for BLAS's four types, on the f64 matrix instructions where a device has fast ones.
//
// f32 takes it too, widened as it leaves shared memory: on an H100 those instructions outrun plain f32 arithmetic,
// and they round less.
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"
#include "kernels/product/main_loops.hpp"
#include "kernels/product/step_range.hpp"
#include "kernels/product/wide_stage.hpp"
#include "kernels/product/wide_sums.hpp"

namespace gantry::detail {

struct wide_problem {
  tile_order tiles;
  wide_source left, right;
  product common;
};

/// This block's steps, less those in which a triangular operand has only zeros.
template <wide_tile Tile>
__device__ __forceinline__ step_range steps_of(const product& problem, tile_origin tile) {
  std::int64_t first = 0, end = problem.k;
  const auto narrow_by = [&](const product_operand& operand, std::int64_t line, int lines) {
    if (operand.nonzero == triangle::upper) first = line;
    if (operand.nonzero == triangle::lower) end = min(end, line + lines);
  };
  narrow_by(problem.left, tile.row, Tile.rows);
  narrow_by(problem.right, tile.column, Tile.columns);
  constexpr int depth = Tile.depth();
  return step_range(static_cast<int>(divide_up(end, depth)), static_cast<int>(first / depth));
}

/// The copies run ahead of the arithmetic. Each refills the stage that the last step has just left. No branch follows
/// the barrier, since a warp goes on past it until it reads shared memory or jumps.
template <bool IsLeftAlongK, bool IsRightAlongK, class Core, class T, wide_tile Tile>
__device__ __forceinline__ void accumulate(wide_sums<Core, T, Tile>& sums, const wide_problem& problem,
                                           tile_origin tile, step_range steps) {
  wide_stage<Core, T, Tile.rows, true, IsLeftAlongK> left(problem.common, problem.left, tile.batch, tile.row,
                                                          steps.first, sums.first_row());
  wide_stage<Core, T, Tile.columns, false, IsRightAlongK> right(problem.common, problem.right, tile.batch, tile.column,
                                                                steps.first, sums.first_column());
  constexpr int ahead = wide_tile::stages - 1, stage_bytes = (Tile.rows + Tile.columns) * wide_tile::step_bytes;
  const int whole_end = min(min(left.whole_steps(), right.whole_steps()), steps.end);
  std::byte *refilled = shared_memory<std::byte>(), *stage = refilled + stage_bytes;

#pragma unroll 1
  for (int step = steps.first - ahead, place = 1; step < steps.end; ++step) {
    const bool copies_meanwhile = step >= steps.first && step + ahead < whole_end;
    if (step >= steps.first) {
      wait_for_copies(ahead - 1);
      block_sync();
      sums.add([&](slab_position corner) { return left.slab(stage, corner); },
               [&](slab_position corner) { return right.slab(stage + left.bytes, corner); },
               [&]() GANTRY_INLINE_LAMBDA {
                 left.copy(refilled, copies_meanwhile);
                 right.copy(refilled + left.bytes, copies_meanwhile);
               });
    }
    if (!copies_meanwhile && step + ahead < steps.end) {
      left.fill(refilled, step + ahead);
      right.fill(refilled + left.bytes, step + ahead);
    }
    end_copy_group();

    left.advance();
    right.advance();
    refilled = stage;  // Each from the last: nvcc would fetch the ring's address anew, from a slow register.
    stage += place == ahead ? -ahead * stage_bytes : stage_bytes;
    place = place == ahead ? 0 : place + 1;
  }
}

template <class T, bool IsLarge>
inline constexpr wide_tile tile_for = wide_tile::of(sizeof(T), is_complex_number<T>, IsLarge);

template <class Core>
inline constexpr int wide_threads = wide_tile::warps * Core::lanes;

/// The grid's x splits k, and is a cluster.
template <class Core, class T, bool IsLarge>
__global__ void __launch_bounds__(wide_threads<Core>, (tile_for<T, IsLarge>.resident_blocks))
    wide_product(const GANTRY_GRID_CONSTANT wide_problem given) {
  const wide_problem& problem = in_place(&given);
  const product& common = problem.common;
  constexpr wide_tile shape = tile_for<T, IsLarge>;
  if (index_along_yz() >= problem.tiles.count()) return;
  const tile_origin tile = problem.tiles.origin_of(static_cast<int>(index_along_yz()));
  if (common.written == triangle::upper && tile.row >= tile.column + shape.columns) return;
  if (common.written == triangle::lower && tile.column >= tile.row + shape.rows) return;

  take_turn();

  wide_sums<Core, T, tile_for<T, IsLarge>> sums;
  const step_range steps = steps_of<tile_for<T, IsLarge>>(common, tile);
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
  finish_wide_tile<T, tile_for<T, IsLarge>, wide_threads<Core>>(common, tile, shared_memory<T>());
}

bool has_f64_cores(const device_capabilities& device) {
  bool has = false;
  with_f64_core(device, [&](auto /*core*/) { has = true; });
  return has && planning_scope::allows_matrix_cores();
}

bound_launch<product> plan_wide_loop(const product& shape, const product_method& method) {
  void (*kernel)(wide_problem) = nullptr;
  int threads = 0;
  const auto use = [&]<class Core>(Core) {
    constexpr bool has_large = wide_tile::can_be_large(Core::lanes) && !std::is_same_v<Core, fma_core>;
    threads = wide_threads<Core>;
    kernel = with_number(shape.output.type, [&]<class T>(T) {
      return method.has_large_tile ? wide_product<Core, T, has_large> : wide_product<Core, T, false>;
    });
  };
  method.loop == main_loop::wide_mma ? with_f64_core(capabilities(), use) : use(fma_core());

  const wide_tile tile = wide_tile::of(shape.output.type, method.has_large_tile);
  const tile_order tiles(shape, tile.rows, tile.columns);
  return {
      clusters_along_yz(tiles.count(), method.splits).with(block(threads), dynamic_shared(tile.shared_bytes())), kernel,
      [=](const product& common) {
        return wide_problem{
            tiles, {common, common.left, tile.rows, threads}, {common, common.right, tile.columns, threads}, common};
      }};
}

}  // namespace gantry::detail
