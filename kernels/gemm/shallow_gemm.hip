// The GEMM whose K is so short that its time goes on storing the output. It takes floats of any types and strides.
//
// The matrix cores would multiply mostly zeros, and their sums would have to pass through shared memory. Here a thread
// sums a run of rows in one column by plain multiply-adds, which is how the epilogue wants them.
#include "kernels/arch/common/residency.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/gemm/epilogues/epilogue.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/schedulers/split_k.hpp"

namespace gantry::detail {
namespace shallow {

constexpr int rows = shallow_tile::rows, columns = shallow_tile::columns, threads = rows + columns, run = 8;

using all_factors = pack[shallow_tile::most_depth][threads / 4];  ///< The left operand's rows, and then the right's.

struct problem {
  split_k_scheduler scheduler;
  gemm_description common;
};

__global__ void __launch_bounds__(threads, resident_bound(5, threads, sizeof(all_factors)))
    gemm(const GANTRY_GRID_CONSTANT problem parameter) {
  const split_k_scheduler& scheduler = in_place(&parameter).scheduler;
  const gemm_description& common = in_place(&parameter).common;
  if (!scheduler.has_tile()) return;
  const tile_origin tile = scheduler.tile();
  const auto thread = static_cast<int>(threadIdx.x), depth = static_cast<int>(common.k);
  __shared__ all_factors factors;
  wait_and_allow_next_launch();

  const gemm_operand& own = thread < rows ? common.left : common.right;
  const std::int64_t own_row = min(thread < rows ? tile.row + thread : tile.column + thread - rows, own.rows - 1);
  const std::int64_t start = own.values.first_of(common.batches, tile.batch) + own_row * own.values.row_stride;
#pragma unroll 1
  for (int first = 0; first < depth; first += run) {
    const auto values = load_working<run>(own.values.data, own.values.type, [&](int i) {
      return start + min(first + i, depth - 1) * own.values.column_stride;
    });
#pragma unroll
    for (int i = 0; i < run; ++i) factors[first + i][thread / 4].words[thread % 4] = __float_as_uint(values[i]);
  }
  const epilogue output(common, tile.batch);
  const int column = thread % columns;
  const epilogue_terms of_column = output.terms_of<1>(false, [&](int) { return tile.column + column; })[0];
  block_sync();
  if (tile.column + column >= common.n()) return;

  const auto end = static_cast<int>(min(common.m() - tile.row, std::int64_t{rows}));
#pragma unroll 1
  for (int row = thread / columns * run; row < end; row += threads / columns * run) {
    std::array<float, run> sums{};
#pragma unroll 2
    for (int k = 0; k < depth; ++k) {
      const auto left = std::bit_cast<std::array<float, run>>(
          std::array{load_pack(&factors[k][row / 4]), load_pack(&factors[k][row / 4 + 1])});
      const float right = __uint_as_float(factors[k][(rows + column) / 4].words[column % 4]);
      sums = run_of<float, run>([&](int i) { return sums[i] + left[i] * right; });
    }
    if (output.is_simple()) {
      output.finish_simply(sums, end - row, tile.row + row, tile.column + column, of_column);
    } else {
      output.finish(sums, tile.row + row, tile.column + column, of_column, [](int) { return epilogue_terms{}; });
    }
  }
}

}  // namespace shallow

bound_launch<gemm_description> plan_shallow_gemm(const gemm_description& shape) {
  const split_k_scheduler scheduler(shape, shallow::rows, shallow::columns, shallow_tile::most_depth);
  return {scheduler.grid_of(1).with(block(shallow::threads)), shallow::gemm,
          [=](const gemm_description& common) { return shallow::problem{scheduler, common}; }};
}

}  // namespace gantry::detail
