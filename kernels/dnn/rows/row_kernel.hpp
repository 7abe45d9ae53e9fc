// The kernel under softmax and the norms. It summarises a row, and then rewrites it.
//
// A team of threads owns a row, and holds a tile of it in registers. If that tile is the whole row, the row is read
// only once. Clusters stretch this to long rows, since 16 blocks hold a mebibyte.
//
// A Rule supplies the arithmetic:
//   padding                      the value that stands beyond the row's end, which must change no summary;
//   summary, empty()             what is known of part of a row, and of none of it;
//   fold(summary, tile)          adds a tile to a summary;
//   across_warp(summary, lanes)  merges the summaries of the team's lanes in a warp;
//   finish(summary, row, n)      returns the function from an input to its output;
//   is_in_range(summary, n)      is optional, and says whether f32 was enough for that summary;
//   rewrite_exactly(exact_row)   does the whole row again in f64, where f32 was not enough;
//   affine_operands              is 1 if gamma may multiply the output, and 2 if beta may then be added;
//   residual, sum                are optional: a tensor to add to the input first, and where to store that sum.
#pragma once

#include <functional>

#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/rows/exact_row.hpp"
#include "kernels/dnn/rows/row_problem.hpp"

namespace gantry::detail {

/// One row of one operand.
template <class Access>
class row_ref {
 public:
  __device__ row_ref(const row_operand& operand, std::int64_t row)
      : access_{operand.type},
        operand_(operand),
        start_(is_vectorized ? row * operand.rows.strides[0] : operand.rows.offset(row)) {}

  [[nodiscard]] __device__ bool exists() const { return operand_.data != nullptr; }

  [[nodiscard]] __device__ typename Access::raw load(std::int64_t column) const {
    return access_.load(operand_.data, offset(column));
  }

  __device__ void prefetch(std::int64_t column) const {
    constexpr int element_bytes = sizeof(pack) / Access::width;
    if (is_vectorized && exists())
      prefetch_to_l2(static_cast<std::byte*>(operand_.data) + offset(column) * element_bytes);
  }

  __device__ void store(std::int64_t column, const fragment<Access::width>& values) const {
    access_.store(operand_.data, offset(column), values);
  }

 private:
  static constexpr bool is_vectorized = Access::width > 1;  ///< If so, rows are dense and evenly spaced.

  [[nodiscard]] __device__ std::int64_t offset(std::int64_t column) const {
    return start_ + (is_vectorized ? column : operand_.columns.offset(column));
  }

  Access access_;
  const row_operand& operand_;
  std::int64_t start_;
};

/// A thread's share of a tile, which is `Steps` loads that are all in flight at once. In each load, the lanes of a warp
/// read side by side.
template <class Access, int Steps, bool SharesWarp>
class row_tile {
 public:
  /// Returns how many lanes of one warp belong to the team.
  __device__ static auto lanes() {
    if constexpr (SharesWarp) {
      return static_cast<int>(blockDim.x);
    } else {
      return whole_warp();
    }
  }

  /// Returns the columns from one tile to the next.
  __device__ static int length() { return static_cast<int>(gridDim.x * blockDim.x) * Steps * Access::width; }

  __device__ void load(const row_ref<Access>& row, std::int64_t tile_start, std::int64_t columns, float padding) {
    const unsigned lane = threadIdx.x % warp_size();
    first_ = tile_start + ((blockIdx.x * blockDim.x + threadIdx.x - lane) * Steps + lane) * Access::width;
    remaining_ = static_cast<int>(columns - first_ < length() ? columns - first_ : length());
#pragma unroll
    for (int i = 0; i < Steps; ++i) held_[i] = is_in_row(i) ? row.load(column(i)) : filled_with(padding);
  }

  /// Prefetches the same columns of another row.
  __device__ void prefetch(const row_ref<Access>& row) const {
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      if (is_in_row(i)) row.prefetch(column(i));
    }
  }

  /// The sums are rounded to `type`, as they would be if they were stored and read again.
  __device__ __forceinline__ void add(const row_ref<Access>& row, data_type type) {
    constexpr int at_once = Steps > 4 ? 4 : Steps;  // More would spill.
#pragma unroll
    for (int first = 0; first < Steps; first += at_once) {
      typename Access::raw addends[at_once];
#pragma unroll
      for (int i = 0; i < at_once; ++i)
        addends[i] = is_in_row(first + i) ? row.load(column(first + i)) : filled_with(0);
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        auto sums = Access::widen(held_[first + i]);
#pragma unroll
        for (int e = 0; e < Access::width; ++e) sums[e] += Access::widen(addends[i])[e];
        if (Access::width == 1) sums[0] = rounded_to(type, sums[0]);
        held_[first + i] = Access::narrow(sums);
      }
    }
  }

  /// Calls `visit(value)` for every value, padding included.
  template <class Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
#pragma unroll
      for (const float value : Access::widen(held_[i])) visit(value);
    }
  }

  /// Visits the values without the padding, and returns how many there were.
  template <class Visit>
  __device__ int for_each_in_row(Visit visit) const {
    int count = 0;
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      if (!is_in_row(i)) continue;
#pragma unroll
      for (const float value : Access::widen(held_[i])) visit(value);
      count += Access::width;
    }
    return count;
  }

  [[nodiscard]] __device__ float first() const { return Access::widen(held_[0])[0]; }

  /// It ignores a NaN.
  [[nodiscard]] __device__ float max() const {
    typename Access::raw largest = held_[0];
#pragma unroll
    for (int i = 1; i < Steps; ++i) largest = Access::max(largest, held_[i]);
    const auto values = Access::widen(largest);
    float result = values[0];
#pragma unroll
    for (const float value : values) result = fmaxf(result, value);
    return result;
  }

  /// Writes `output_of(value)`, times the column's weight and plus its bias, where there are any.
  template <int AffineOperands, class OutputOf>
  __device__ void store(const row_ref<Access>& row, OutputOf output_of, const row_ref<Access>& weights,
                        const row_ref<Access>& biases) const {
    constexpr int ahead =
        AffineOperands > 1 && Steps > 4 ? 1 : 2;  // They come from L2. Fetching further ahead would spill.
    typename Access::raw factors[Steps], addends[Steps];
    const auto fetch = [&](int i) {
      if (AffineOperands > 0 && i < Steps)
        factors[i] = weights.exists() && is_in_row(i) ? weights.load(column(i)) : filled_with(1);
      if (AffineOperands > 1 && i < Steps)
        addends[i] = biases.exists() && is_in_row(i) ? biases.load(column(i)) : filled_with(0);
    };
#pragma unroll
    for (int i = 0; i < ahead; ++i) fetch(i);
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      if (!is_in_row(i)) return;
      auto values = Access::widen(held_[i]);
#pragma unroll
      for (int e = 0; e < Access::width; ++e) {
        values[e] = output_of(values[e]);
        if constexpr (AffineOperands > 0) values[e] *= Access::widen(factors[i])[e];
        if constexpr (AffineOperands > 1) values[e] += Access::widen(addends[i])[e];
      }
      row.store(column(i), values);
      fetch(i + ahead);
    }
  }

 private:
  __device__ static typename Access::raw filled_with(float value) {
    fragment<Access::width> values;
    for (float& each : values) each = value;
    return Access::narrow(values);
  }

  __device__ static int step() { return lanes() * Access::width; }
  [[nodiscard]] __device__ std::int64_t column(int i) const { return first_ + i * step(); }
  [[nodiscard]] __device__ bool is_in_row(int i) const { return i * step() < remaining_; }

  typename Access::raw held_[Steps];
  std::int64_t first_;
  int remaining_;
};

/// A residual's sum is stored only now, because it may overwrite an input.
template <class Rule, class Access, int Steps, bool SharesWarp, class OutputOf>
__device__ __forceinline__ void store_tile(const row_problem<Rule>& problem, std::int64_t row,
                                           const row_tile<Access, Steps, SharesWarp>& tile, OutputOf output_of) {
  const row_ref<Access> weights(problem.weights, 0), biases(problem.biases, 0);
  if constexpr (has_residual<Rule>) {
    if (problem.rule.sum.data != nullptr)
      tile.template store<0>({problem.rule.sum, row}, std::identity(), weights, biases);
  }
  tile.template store<Rule::affine_operands>({problem.dst, row}, output_of, weights, biases);
}

/// With `SharesWarp`, a team is only part of a warp.
template <class Rule, class Access, int Steps, bool SharesWarp = false>
__global__ void __launch_bounds__(max_row_threads, 2)
    rewrite_rows(const GANTRY_GRID_CONSTANT row_problem<Rule> problem) {
  const std::int64_t row = team_index();
  if (row >= problem.rows) return;
  const team_reduction across_team(Rule::empty());
  wait_and_allow_next_launch();
  const row_ref<Access> src(problem.src, row), weights(problem.weights, 0), biases(problem.biases, 0);
  row_tile<Access, Steps, SharesWarp> tile;
  const auto load_tile = [&](std::int64_t start) GANTRY_INLINE_LAMBDA {
    tile.load(src, start, problem.columns, Rule::padding);
    if constexpr (has_residual<Rule>) tile.add({problem.rule.residual, row}, problem.src.type);
  };

  // 1. Summarise.
  typename Rule::summary summary = Rule::empty();
  std::int64_t start = 0;
  for (;; start += tile.length()) {
    load_tile(start);
    const bool is_last = start + tile.length() >= problem.columns;
    // With few rows, which take few steps, nothing else would hide the latency of the weights.
    if (Steps < 8 && is_last && row == 0) {
      if (Rule::affine_operands > 0) tile.prefetch(weights);
      if (Rule::affine_operands > 1) tile.prefetch(biases);
    }
    summary = Rule::fold(summary, tile);
    if (is_last) break;
  }
  const auto across_warp = [lanes = tile.lanes()](auto own) { return Rule::across_warp(own, lanes); };
  summary = SharesWarp ? across_warp(summary) : across_team(summary, across_warp);
  if constexpr (requires { problem.rule.is_in_range(summary, problem.columns); }) {
    const bool is_out_of_range = !problem.rule.is_in_range(summary, problem.columns);
    if (SharesWarp ? __any(is_out_of_range) != 0 : is_out_of_range) [[unlikely]]
      return Steps < 8 ? rewrite_row_exactly(problem, row) : call_rewrite_row_exactly(problem, row);
  }
  const auto output_of = problem.rule.finish(summary, row, problem.columns);

  // 2. Rewrite, backwards: the last tile is still in registers, and the one before it is the likeliest to be in L2.
  for (;;) {
    store_tile(problem, row, tile, output_of);
    if (start == 0) break;
    start -= tile.length();
    load_tile(start);
  }
}

}  // namespace gantry::detail
