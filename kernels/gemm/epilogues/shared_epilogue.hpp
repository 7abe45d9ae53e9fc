// The epilogue of the FMA and MMA main loops. A tile's sums pass through shared memory, where the parts of a split K
// are also added.
#pragma once

#include <gantry/launch/in_kernel.hpp>

#include "kernels/core/long_sum.hpp"
#include "kernels/gemm/epilogues/exact_outputs.hpp"

namespace gantry::detail {

/// This block's warps leave `Parts` partial sums for each output, which still have to be added.
template <class Sum, int Rows, int Columns, int Parts = 1>
struct shared_epilogue {
  pack quads[Parts][Rows / 4][Columns];  ///< Each holds four rows of one column.

  __device__ void store(int part, int row, int column, Sum sum) {
    quads[part][row / 4][column].words[row % 4] = std::bit_cast<std::uint32_t>(sum);
  }

  /// Stores a warp's 16 by 16 sums, from that row and column on.
  template <class Core>
  __device__ __forceinline__ void store_square(int part, int row, int column,
                                               const typename Core::template sums<Sum>& sums) {
#pragma unroll
    for (int i = 0; i < 256 / Core::lanes; ++i) {
      const auto at = Core::position_of(i);
      store(part, row + at.row, column + at.column, sums[i]);
    }
  }

  /// Returns the terms of the thread's column.
  __device__ __forceinline__ static epilogue_terms load_terms(const gemm_description& problem, tile_origin tile) {
    return epilogue(problem, tile.batch).terms_of<1>(false, [&](int) {
      return tile.column + threadIdx.x % Columns;
    })[0];
  }

  /// Every thread calls this after it has stored its own sums. The grid's x is a cluster, whose blocks each hold a part
  /// of K and whose size is a power of two. The blocks share out the tile, and add in a fixed order. With
  /// `MendsScales`, a sum that is not finite may be due to a scale, and is computed again.
  template <bool MendsScales = false>
  __device__ __forceinline__ void finish(const gemm_description& problem, tile_origin tile) {
    finish<MendsScales>(problem, tile, load_terms(problem, tile));
  }

  template <bool MendsScales = false>
  __device__ __forceinline__ void finish(const gemm_description& problem, tile_origin tile,
                                         const epilogue_terms& of_column) {
    constexpr int run = Rows > 16 ? 8 : 4;
    const int blocks = static_cast<int>(gridDim.x), column = static_cast<int>(threadIdx.x % Columns);
    const int runs_at_once = static_cast<int>(blockDim.x / Columns);
    const epilogue output(problem, tile.batch);
    blocks > 1 ? this_cluster().sync() : block_sync();

    const auto rows = static_cast<int>(min(problem.m() - tile.row, std::int64_t{Rows}));
    int row = run * static_cast<int>(threadIdx.x / Columns * blocks + blockIdx.x);
    if constexpr (std::is_same_v<Sum, float>) {  // The general loop would be a large part of its time.
      const bool is_simple = blocks == 1 && output.is_simple();
#pragma unroll 1
      for (; is_simple && row < rows; row += run * runs_at_once) {
        std::array<float, run> sums{};
        add_to(sums, row, column);
        if (MendsScales && std::isnan(nan_unless_finite<run>([&](int i) { return sums[i]; }))) break;
        output.finish_simply(sums, tile.column + column < problem.n() ? rows - row : 0, tile.row + row,
                             tile.column + column, of_column);
      }
    }
#pragma unroll 1
    for (; row < rows; row += run * runs_at_once * blocks) {
      std::array<epilogue_terms, run> of_rows{};
      if (output.has_row_terms()) of_rows = output.terms_of<run>(true, [&](int i) { return tile.row + row + i; });
      std::array<Sum, run> sums{};
      if (blocks == 1) {
        add_to(sums, row, column);
      } else {
#pragma unroll 1
        for (int block = 0; block < blocks; block += 2) {
          this_cluster().map(this, block)->add_to(sums, row, column);
          this_cluster().map(this, block + 1)->add_to(sums, row, column);
        }
      }
      if constexpr (MendsScales) {
        if (std::isnan(nan_unless_finite<run>([&](int i) { return row + i < rows ? sums[i] : 0; }))) {
          multiply_dequantised_exactly(problem, {tile.batch, tile.row + row, tile.column + column}, run);
          continue;
        }
      }
      output.finish(sums, tile.row + row, tile.column + column, of_column, [&](int i) { return of_rows[i]; });
    }

    // Nobody may reuse this memory, or return, while another still reads it. Nothing needs to become visible.
    if (blocks == 1) return block_sync();
    platform::cluster_arrive_relaxed();
    platform::cluster_wait();
  }

 private:
  template <std::size_t N>
  __device__ __forceinline__ void add_to(std::array<Sum, N>& sums, int row, int column) const {
#pragma unroll
    for (int i = 0; i < Parts * static_cast<int>(N) / 4; ++i) {
      const pack quad = load_pack(&quads[i % Parts][row / 4 + i / Parts][column]);
#pragma unroll
      for (int r = 0; r < 4; ++r) sums[i / Parts * 4 + r] += std::bit_cast<Sum>(quad.words[r]);
    }
  }
};

}  // namespace gantry::detail
