// Both kernels read A once, along its columns. Where there are too few outputs to fill the device, a cluster splits
// each sum, so that neither needs a workspace or an atomic.
#pragma once

#include "kernels/blas/partial_dot.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

inline constexpr int gemv_threads = 256;
inline constexpr int gemv_steps = 8;  ///< Columns that a thread of gemv_plain has in flight.

struct gemv_problem {
  data_type type;
  std::int64_t outputs, terms;  ///< The lengths of y and of x.
  const void* a;
  std::int64_t lda;
  vector_operand x;
  void* y;
  vector_steps y_steps;
  coefficient alpha, beta;
};

/// y = A^T x: an output is one column's dot product, and a team takes it.
template <class Access>
__global__ void __launch_bounds__(gemv_threads) gemv_transposed(const gemv_problem problem) {
  const std::int64_t output = team_index();
  if (output >= problem.outputs) return;
  const team_reduction<float> across_team(0);
  take_turn();
  const Access access{problem.type};
  const float alpha = problem.alpha.get();

  const vector_operand column{problem.a, {output * problem.lda, 1}};
  const float part = partial_dot(access, column, problem.x, alpha == 0 ? 0 : problem.terms, blockIdx.x, gridDim.x);
  const float sum = across_team(part, [](float own) { return warp_sum(own); });
  if (blockIdx.x == 0 && threadIdx.x == 0)
    blend(access, problem.y, problem.y_steps.at(output), alpha * sum, problem.beta.get());
}

/// y = A x: a cluster takes a strip of rows. Threads lie across the strip in x, and take turns at its columns in y.
/// Asking for only 4 resident blocks frees the registers that keep the loads of a step in flight together.
template <class Access>
__global__ void __launch_bounds__(gemv_threads, 4) gemv_plain(const gemv_problem problem) {
  constexpr int width = Access::width, steps = gemv_steps;
  const int strip = static_cast<int>(blockDim.x) * width;
  const std::int64_t first_row = index_along_yz() * strip, row = first_row + threadIdx.x * width;
  if (first_row >= problem.outputs) return;
  take_turn();
  const Access access{problem.type};
  const float alpha = problem.alpha.get();

  // 1. Each thread sums its own columns.
  fragment<width> sums{};
  const auto accumulate = [&](const typename Access::raw& from_a, std::int64_t column) {
    const float x = access.load_element(problem.x.data, problem.x.steps.at(column));
    const auto a = Access::widen(from_a);
#pragma unroll
    for (int e = 0; e < width; ++e) sums[e] += a[e] * x;
  };
  const std::int64_t rows_here = problem.outputs - row, columns = alpha == 0 || rows_here <= 0 ? 0 : problem.terms;
  const std::int64_t turn = gridDim.x * blockDim.y;
  std::int64_t column = blockIdx.x * blockDim.y + threadIdx.y;
  for (; rows_here >= width && column + (steps - 1) * turn < columns; column += steps * turn) {
    typename Access::raw from_a[steps];
#pragma unroll
    for (int s = 0; s < steps; ++s) from_a[s] = access.load(problem.a, (column + s * turn) * problem.lda + row);
#pragma unroll
    for (int s = 0; s < steps; ++s) accumulate(from_a[s], column + s * turn);
  }
  for (; column < columns; column += turn) {
    accumulate(load_partial(access, problem.a, column * problem.lda + row, rows_here), column);
  }

  // 2. The block adds up its threads, into the first `strip` entries.
  __shared__ float partials[gemv_threads * width];
  const int thread = static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
#pragma unroll
  for (int e = 0; e < width; ++e) partials[thread * width + e] = sums[e];
  __syncthreads();
  for (int i = thread; i < strip; i += gemv_threads) {
    for (int other = i + strip; other < gemv_threads * width; other += strip) partials[i] += partials[other];
  }

  // 3. The cluster's first block adds up the blocks.
  const cluster_group blocks = this_cluster();
  blocks.sync();
  for (int i = thread; blockIdx.x == 0 && i < strip && first_row + i < problem.outputs; i += gemv_threads) {
    float sum = 0;
    for (int rank = 0; rank < blocks.block_count(); ++rank) sum += blocks.map(partials, rank)[i];
    blend(access, problem.y, problem.y_steps.at(first_row + i), alpha * sum, problem.beta.get());
  }
  blocks.sync();  // No block may return while its shared memory is being read.
}

}  // namespace gantry::detail
