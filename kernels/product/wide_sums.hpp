// One warp's sums in the wide loop, and their way to the output.
#pragma once

#include "kernels/core/codes.hpp"
#include "kernels/core/primitives/load_if.hpp"
#include "kernels/core/primitives/wide_cores.hpp"
#include "kernels/product/tile_order.hpp"
#include "kernels/product/wide_tiles.hpp"

namespace gantry::detail {

template <class Core, class T, wide_tile Tile>
class wide_sums {
 public:
  __device__ static int first_row() { return warp() / wide_tile::warps_across * 16 * down; }
  __device__ static int first_column() { return warp() % wide_tile::warps_across * 16 * across; }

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

  /// After the last stage.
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
  static constexpr int down = Tile.rows / wide_tile::warps_down / 16,
                       across = Tile.columns / wide_tile::warps_across / 16;
  static constexpr int count = 256 / Core::lanes, parts = is_complex_number<T> ? 2 : 1;

  /// Slabs of the left operand. Complex tiles have too few registers to spare. Time this and the place of `meanwhile()`
  /// together: in f64 on an H200, ten such choices spanned 4%, and this one was within 0.3% of the best.
  static constexpr int waiting = Core::depth > 1 && !is_complex_number<T> ? 2 : 0;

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

/// output = alpha sum + beta output, from the sums that each block of the cluster has staged. The blocks share out the
/// tile, and add in a fixed order.
template <class T, wide_tile Tile, int Threads>
__device__ __forceinline__ void finish_wide_tile(const product& problem, tile_origin tile, const T* staged) {
  constexpr int run = 8, stride = Tile.staged_stride();
  const int blocks = static_cast<int>(gridDim.x), own_column = static_cast<int>(threadIdx.x % Tile.columns);
  const std::int64_t column = tile.column + own_column;
  const matrix_view& output = problem.output;
  T* const top = static_cast<T*>(output.data) + output.first_of(problem.batches, tile.batch) +
                 tile.row * output.row_stride + column * output.column_stride;
  const T alpha = problem.alpha.get<T>(), beta = problem.beta.get<T>();

  // The rows of this column that are written, counted in the tile.
  const auto diagonal = static_cast<int>(max(min(column - tile.row, std::int64_t{Tile.rows}), std::int64_t{-1}));
  const int first = problem.written == triangle::lower ? diagonal : 0;
  int end = static_cast<int>(min(problem.left.lines - tile.row, std::int64_t{Tile.rows}));
  if (problem.written == triangle::upper) end = min(end, diagonal + 1);
  if (column >= problem.right.lines || (alpha == T{} && beta == number<T>(1))) end = 0;

  blocks > 1 ? this_cluster().sync() : block_sync();
#pragma unroll 1
  for (int row = run * static_cast<int>(threadIdx.x / Tile.columns * blocks + blockIdx.x); row < end;
       row += run * (Threads / Tile.columns) * blocks) {
    const auto is_written = [&](int i) { return row + i >= first && row + i < end; };
    const auto settled = [&](int i, T x) {
      return problem.is_hermitian && row + i == diagonal ? number<T>(real_part(x)) : x;
    };
    const auto old = run_of<T, run>(
        [&](int i) { return load_if(is_written(i) && beta != T{}, top + (row + i) * output.row_stride); });

    std::array<T, run> sums{};
#pragma unroll 1
    for (int block = 0; block < blocks; ++block) {
      const T* part = this_cluster().map(staged, block) + row * stride + own_column;
      sums = run_of<T, run>([&](int i) { return sums[i] + part[i * stride]; });
    }
#pragma unroll
    for (int i = 0; i < run; ++i) {
      const T blended = settled(i, scaled(alpha, sums[i]) + scaled(beta, settled(i, old[i])));
      if (is_written(i)) top[(row + i) * output.row_stride] = blended;
    }
  }
  if (blocks > 1) this_cluster().sync();  // No block may return while its shared memory is being read.
}

}  // namespace gantry::detail
