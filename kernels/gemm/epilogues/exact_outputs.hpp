// Computes a GEMM's outputs one by one, for its slow paths.
#pragma once

#include "kernels/gemm/epilogues/epilogue.hpp"
#include "kernels/gemm/loaders/operand_reader.hpp"

namespace gantry::detail {

__device__ __forceinline__ void finish_one(const gemm_description& problem, std::uint32_t batch, std::int64_t row,
                                           std::int64_t column, double sum) {
  const epilogue output(problem, batch);
  const epilogue_terms of_row = output.terms_of<1>(true, [&](int) { return row; })[0];
  const epilogue_terms of_column = output.terms_of<1>(false, [&](int) { return column; })[0];
  output.finish(std::array{static_cast<float>(sum)}, row, column, of_column, [&](int) { return of_row; });
}

/// Sums every `step`-th product with dequantised weights, from `first` on.
__device__ __forceinline__ double exact_dequantised_sum(const gemm_description& problem, std::uint32_t batch,
                                                        std::int64_t row, std::int64_t column, std::int64_t first = 0,
                                                        int step = 1) {
  const operand_reader src(problem, problem.left, problem.batches, batch),
      weights(problem, problem.right, problem.batches, batch);
  double sum = 0;
#pragma unroll 1
  for (std::int64_t depth = first; depth < problem.k && !std::isnan(sum); depth += step)
    sum += src.value(row, depth) * weights.exact_weight(column, depth);
  return sum;
}

/// Computes that many rows of one column, as far as they exist.
GANTRY_SLOW_PATH void multiply_dequantised_exactly(const gemm_description& problem, tile_origin first, int rows) {
  if (first.column >= problem.n()) return;
#pragma unroll 1
  for (std::int64_t row = first.row; row < min(first.row + rows, problem.m()); ++row)
    finish_one(problem, first.batch, row, first.column, exact_dequantised_sum(problem, first.batch, row, first.column));
}

}  // namespace gantry::detail
