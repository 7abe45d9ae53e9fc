#pragma once

#include "kernels/arch/common/predicated.hpp"
#include "kernels/gemm/description.hpp"
#include "kernels/gemm/heuristics/f64_mma_tiles.hpp"
#include "kernels/gemm/schedulers/tile_order.hpp"

namespace gantry::detail {

/// Computes output = alpha sum + beta output from the sums that each block of the cluster has left in shared memory.
/// The blocks share out the tile, and add in a fixed order.
template <class T, f64_mma_tile Tile, int Threads>
__device__ __forceinline__ void f64_mma_epilogue(const gemm_problem& problem, const gemm_triangles& triangles,
                                                 tile_origin tile, const T* staged) {
  constexpr int run = 8, stride = Tile.staged_stride();
  const int blocks = static_cast<int>(gridDim.x), own_column = static_cast<int>(threadIdx.x % Tile.columns);
  const std::int64_t column = tile.column + own_column;
  const matrix_view& output = problem.output;
  T* const top = static_cast<T*>(output.data) + output.first_of(problem.batches, tile.batch) +
                 tile.row * output.row_stride + column * output.column_stride;
  const T alpha = problem.alpha.get<T>(), beta = problem.beta.get<T>();

  // The rows of this column that are written, counted in the tile.
  const auto diagonal = static_cast<int>(max(min(column - tile.row, std::int64_t{Tile.rows}), std::int64_t{-1}));
  const int first = triangles.written == triangle::lower ? diagonal : 0;
  int end = static_cast<int>(min(problem.m() - tile.row, std::int64_t{Tile.rows}));
  if (triangles.written == triangle::upper) end = min(end, diagonal + 1);
  if (column >= problem.n() || (alpha == T{} && beta == number<T>(1))) end = 0;

  blocks > 1 ? this_cluster().sync() : block_sync();
  int row = run * static_cast<int>(threadIdx.x / Tile.columns * blocks + blockIdx.x);

  // The usual case takes a fifth of the general loop's instructions, which would be much of the time under a short K.
  const bool is_simple = blocks == 1 && beta == T{} && first <= 0 && !triangles.is_hermitian;
#pragma unroll 1
  for (; is_simple && row < end; row += run * (Threads / Tile.columns)) {
    const auto sums = run_of<T, run>([&](int i) { return staged[(row + i) * stride + own_column]; });
    T* to = top + row * output.row_stride;
#pragma unroll
    for (int i = 0; i < run; ++i, to += output.row_stride) {
      if (row + i < end) *to = scaled(alpha, sums[i]) + T{};
    }
  }
#pragma unroll 1
  for (; row < end; row += run * (Threads / Tile.columns) * blocks) {
    const auto is_written = [&](int i) { return row + i >= first && row + i < end; };
    const auto settled = [&](int i, T x) {
      return triangles.is_hermitian && row + i == diagonal ? number<T>(real_part(x)) : x;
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
