// The main loop on the f64 matrix instructions, and one warp's sums in it.
#pragma once

#include "kernels/arch/common/matrix_cores.hpp"
#include "kernels/arch/sm80/cp_async_pipeline.hpp"
#include "kernels/core/codes.hpp"
#include "kernels/gemm/heuristics/f64_mma_tiles.hpp"
#include "kernels/gemm/schedulers/split_k.hpp"

namespace gantry::detail {

template <class Core, class T, f64_mma_tile Tile>
class f64_mma_accumulator {
 public:
  __device__ static int first_row() { return warp() / f64_mma_tile::warps_across * 16 * down; }
  __device__ static int first_column() { return warp() % f64_mma_tile::warps_across * 16 * across; }

  /// Adds a stage. `left(corner)` and `right(corner)` give a lane's part of a slab. `meanwhile()` is called once, when
  /// the arithmetic is under way.
  ///
  /// The last slabs wait in registers, which gives the next call work to do until its first reads arrive.
  template <class Left, class Right, class Meanwhile>
  __device__ __forceinline__ void add(Left left, Right right, Meanwhile meanwhile) {
    constexpr int at_once = Core::depth > 1 ? Tile.depth() : 2;
    add_waiting();
#pragma unroll 1
    for (int first = 0; first < Tile.depth(); first += at_once) {
#pragma unroll
      for (int depth = 0; depth < at_once; depth += Core::depth) {
        columns_ = run_of<right_slab, across>([&](int j) { return right({16 * j, first + depth}); });
#pragma unroll
        for (int i = 0; i < down; ++i) {
          const left_slab rows = left({16 * i, first + depth});
          if (depth + Core::depth == at_once && i >= down - waiting) {
            waiting_rows_[i - (down - waiting)] = rows;
          } else {
            add_rows(i, rows);
          }
          if (first + depth == 0 && i == (waiting > 0 ? down - 1 : 0)) meanwhile();
        }
      }
    }
  }

  /// Call this after the last stage.
  __device__ __forceinline__ void add_waiting() {
#pragma unroll
    for (int i = 0; i < waiting; ++i) add_rows(down - waiting + i, waiting_rows_[i]);
  }

  __device__ __forceinline__ void deposit(T* staged) const {
#pragma unroll
    for (int s = 0; s < down * across * count; ++s) {
      const int e = s / (down * across), i = s / across % down, j = s % across;
      const sum_position at = Core::position_of(e);
      staged[(first_row() + 16 * i + at.row) * Tile.staged_stride() + first_column() + 16 * j + at.column] =
          number<T>(static_cast<real>(sums_[i][j][0][e]), static_cast<real>(sums_[i][j][parts - 1][e]));
    }
  }

 private:
  using real = real_of<T>;
  using sum = typename Core::template sum<real>;
  static constexpr int down = Tile.rows / f64_mma_tile::warps_down / 16,
                       across = Tile.columns / f64_mma_tile::warps_across / 16;
  static constexpr int count = 256 / Core::lanes, parts = is_complex_number<T> ? 2 : 1;

  /// This many slabs of the left operand wait in registers. Complex tiles have none to spare. Tune this together with
  /// the place of `meanwhile()`. In f64 on an H200, ten such choices spanned 4%, and this one was within 0.3% of the
  /// best.
  static constexpr int waiting = Core::depth > 1 && !is_complex_number<T> ? std::min(down, 2) : 0;

  using left_slab = std::array<T, Core::held_left>;
  using right_slab = std::array<T, Core::held_right>;

  __device__ __forceinline__ void add_rows(int i, const left_slab& rows) {
#pragma unroll
    for (int j = 0; j < across; ++j) add_slabs(sums_[i][j], rows, columns_[j]);
  }

  __device__ static int warp() { return static_cast<int>(threadIdx.x / Core::lanes); }

  template <std::size_t N, class Part>
  __device__ __forceinline__ static std::array<sum, N> each(const std::array<T, N>& held, Part part) {
    return run_of<sum, N>([&](int i) { return part(held[i]); });
  }

  /// A complex product is four real ones.
  template <class Rows, class Columns>
  __device__ __forceinline__ static void add_slabs(std::array<sum, count> (&to)[parts], const Rows& rows,
                                                   const Columns& columns) {
    const auto re = [](T x) { return real_part(x); };
    Core::multiply_add(to[0], each(rows, re), each(columns, re));
    if constexpr (is_complex_number<T>) {
      const auto im = [](T x) { return x.imaginary; };
      Core::multiply_add(to[1], each(rows, re), each(columns, im));
      Core::multiply_add(to[0], each(rows, im), each(columns, [](T x) { return -x.imaginary; }));
      Core::multiply_add(to[1], each(rows, im), each(columns, re));
    }
  }

  std::array<sum, count> sums_[down][across][parts] = {};
  std::array<right_slab, across> columns_{};
  std::array<left_slab, std::max(waiting, 1)> waiting_rows_{};
};

/// Adds the products of `steps` to `sums`. No branch follows the barrier, because a warp runs on past a barrier until
/// it reads shared memory or jumps.
template <class Core, class T, f64_mma_tile Tile, class LeftLoader, class RightLoader>
__device__ __forceinline__ void f64_mma_loop(f64_mma_accumulator<Core, T, Tile>& sums, LeftLoader& left,
                                             RightLoader& right, step_range steps) {
  cp_async_pipeline pipeline(shared_memory<std::byte>(), Tile.stages, LeftLoader::bytes + RightLoader::bytes);
  const int ahead = pipeline.ahead(), whole_end = min(min(left.whole_steps(), right.whole_steps()), steps.end);
#pragma unroll 1
  for (int step = steps.first - ahead; step < steps.end; ++step) {
    std::byte *const refilled = pipeline.producer_stage(), *const stage = pipeline.consumer_stage();
    const bool copies_meanwhile = step >= steps.first && step + ahead < whole_end;
    if (step >= steps.first) {
      pipeline.wait();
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
    pipeline.commit();
    left.advance();
    right.advance();
    pipeline.advance();
  }
}

}  // namespace gantry::detail
