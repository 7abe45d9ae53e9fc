// Both kernels read A once, along its columns. Where there are too few outputs to fill the device, the blocks along x
// split each sum. A few are a cluster, and meet in shared memory. Any more leave their parts in the workspace.
#pragma once

#include "kernels/blas/level1/partial_reduction.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

inline constexpr int gemv_threads = 256;
inline constexpr int gemv_steps = 8;  ///< The columns that a thread of gemv_plain has in flight.

/// A thread with more terms than this takes a kernel with `IsLong`, which loses no digits and is up to 9% slower.
inline constexpr std::int64_t most_short_terms = 2048;

struct gemv_problem {
  data_type type;
  std::int64_t outputs, terms;  ///< The lengths of y and of x.
  std::int64_t strips;          ///< The strips of gemv_plain in each batch.
  void* a;
  std::int64_t lda;
  vector_operand x, y;
  coefficient alpha, beta;
  bool conjugates;
  std::int64_t batch_count;
  batch_steps a_batches;
  void* parts = nullptr;  ///< Each output of each batch has `part_count` side by side.
  int part_count = 0;

  template <class T>
  [[nodiscard]] __device__ T* parts_of(std::int64_t batch, std::int64_t output) const {
    return static_cast<T*>(parts) + (batch * outputs + output) * part_count;
  }
};

/// Each batch has `parts` parts of work, and the parts of all batches are numbered consecutively. This says where one
/// of them lies.
struct gemv_part {
  std::int64_t batch, index;

  __device__ gemv_part(const gemv_problem& problem, std::int64_t number, std::int64_t parts)
      : batch(problem.batch_count > 1 ? number / parts
              : number >= parts       ? 1
                                      : 0),
        index(number - batch * parts) {}
};

/// Computes y = A^T x. An output is the dot product of one column, and a team computes it.
template <class Access, bool IsLong>
__global__ void __launch_bounds__(gemv_threads) gemv_transposed(const gemv_problem problem) {
  using value = typename Access::value_type;
  const gemv_part output(problem, team_index(), problem.outputs);
  if (output.batch >= problem.batch_count) return;
  const team_reduction<value> across_team(value{}, problem.parts == nullptr);
  wait_and_allow_next_launch();
  const Access access{problem.type};
  const auto alpha = problem.alpha.get<value>();

  value part{};
  if (alpha != value{}) {
    const vector_operand column =
        vector_operand{problem.a, {output.index * problem.lda, 1}, problem.a_batches}.in_batch(output.batch,
                                                                                               problem.type);
    part =
        partial_reduction<IsLong>(access, dot_rule<value>{problem.conjugates}, column,
                                  problem.x.in_batch(output.batch, problem.type), problem.terms, blockIdx.x, gridDim.x);
  }
  const value sum = across_team(part, [](value own) { return warp_sum(own); });
  if (threadIdx.x == 0 && problem.parts != nullptr)
    problem.parts_of<value>(output.batch, output.index)[blockIdx.x] = sum;
  if (blockIdx.x > 0 || threadIdx.x > 0 || problem.parts != nullptr) return;
  blend(access, problem.y.in_batch(output.batch, problem.type), output.index, alpha, sum, problem.beta.get<value>());
}

/// Computes y = A x. A cluster takes a strip of rows. The threads' x lies across the strip, and their y strides over
/// its columns. Asking for only 4 resident blocks frees enough registers to keep all the loads of a step in flight.
template <class Access, bool IsLong>
__global__ void __launch_bounds__(gemv_threads, IsLong ? 3 : 4) gemv_plain(const gemv_problem problem) {
  using value = typename Access::value_type;
  constexpr int width = Access::width, steps = sizeof(value) < 16 ? gemv_steps : gemv_steps / 2;
  const int strip = static_cast<int>(blockDim.x) * width;
  const gemv_part own(problem, index_along_yz(), problem.strips);
  if (own.batch >= problem.batch_count) return;
  const std::int64_t first_row = own.index * strip, row = first_row + threadIdx.x * width;
  wait_and_allow_next_launch();
  const Access access{problem.type};
  const auto alpha = problem.alpha.get<value>();
  const bool has_terms = alpha != value{};
  const vector_operand x = problem.x.in_batch(own.batch, problem.type);
  const std::int64_t top = has_terms ? problem.a_batches.at(own.batch, problem.type) + row : 0;

  // 1. Each thread sums its own columns.
  fragment<width, value> sums{};
  const auto accumulate = [&](const typename Access::raw& from_a, std::int64_t column) {
    const value factor = access.load_element(x.data, x.steps.at(column));
    const auto a = Access::widen(from_a);
#pragma unroll
    for (int e = 0; e < width; ++e) sums[e] += a[e] * factor;
  };
  const std::int64_t rows_here = problem.outputs - row, columns = has_terms && rows_here > 0 ? problem.terms : 0;
  const std::int64_t stride = gridDim.x * blockDim.y;
  std::int64_t column = blockIdx.x * blockDim.y + threadIdx.y;
  const auto sum_up_to = [&](std::int64_t end) GANTRY_INLINE_LAMBDA {
    for (; rows_here >= width && column + (steps - 1) * stride < end; column += steps * stride) {
      typename Access::raw from_a[steps];
#pragma unroll
      for (int s = 0; s < steps; ++s) from_a[s] = access.load(problem.a, (column + s * stride) * problem.lda + top);
#pragma unroll
      for (int s = 0; s < steps; ++s) accumulate(from_a[s], column + s * stride);
    }
    for (; column < end; column += stride)
      accumulate(load_partial(access, problem.a, column * problem.lda + top, rows_here), column);
  };
  if constexpr (IsLong) {
    long_sum<fragment<width, value>, real_of<value>> total{};
    for (std::int64_t start = column; start < columns; start += plain_terms * stride) {
      sum_up_to(min(start + plain_terms * stride, columns));
      total.add(sums);
      sums = {};
    }
    sums = total.sum;
  } else {
    sum_up_to(columns);
  }

  // 2. The block adds up its threads, into the first `strip` entries.
  __shared__ value partials[gemv_threads * width];
  const int thread = static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
#pragma unroll
  for (int e = 0; e < width; ++e) partials[thread * width + e] = sums[e];
  block_sync();
  for (int i = thread; i < strip; i += gemv_threads) {
    for (int other = i + strip; other < gemv_threads * width; other += strip) partials[i] += partials[other];
  }

  // 3. The cluster's first block adds up the blocks, or else the next launch does.
  if (problem.parts != nullptr) {
    for (int i = thread; i < strip && first_row + i < problem.outputs; i += gemv_threads)
      problem.parts_of<value>(own.batch, first_row + i)[blockIdx.x] = partials[i];
    return;
  }
  const cluster_group blocks = this_cluster();
  blocks.sync();
  for (int i = thread; blockIdx.x == 0 && i < strip && first_row + i < problem.outputs; i += gemv_threads) {
    value sum{};
    for (int rank = 0; rank < blocks.block_count(); ++rank) sum += blocks.map(partials, rank)[i];
    blend(access, problem.y.in_batch(own.batch, problem.type), first_row + i, alpha, sum, problem.beta.get<value>());
  }
  blocks.sync();  // No block may return while its shared memory is being read.
}

/// A team adds the parts of one output.
template <class Access>
__global__ void __launch_bounds__(gemv_threads) add_gemv_parts(const gemv_problem problem) {
  using value = typename Access::value_type;
  const gemv_part output(problem, team_index(), problem.outputs);
  if (output.batch >= problem.batch_count) return;
  wait_and_allow_next_launch();
  const value* const parts = problem.parts_of<value>(output.batch, output.index);
  value sum{};
#pragma unroll 4
  for (int i = static_cast<int>(threadIdx.x); i < problem.part_count; i += static_cast<int>(blockDim.x))
    sum += parts[i];
  sum = block_reduce(sum, value{}, [](value own) { return warp_sum(own); });
  if (threadIdx.x > 0) return;
  blend(Access{problem.type}, problem.y.in_batch(output.batch, problem.type), output.index, problem.alpha.get<value>(),
        sum, problem.beta.get<value>());
}

}  // namespace gantry::detail
