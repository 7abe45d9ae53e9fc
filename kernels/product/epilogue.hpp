// From sums to outputs, for every main loop:
//
//   output = activation(alpha left_scale right_scale sum + beta output + bias) / output_scale + output_zero_point
//
// A thread finishes a run down one column, and neighbouring threads take neighbouring columns. Their accesses then
// coalesce at any alignment, and each choice made at run time is paid for once a run.
#pragma once

#include <gantry/launch/in_kernel.hpp>

#include "kernels/core/activation.hpp"
#include "kernels/product/tile_order.hpp"

namespace gantry::detail {

/// Integer sums are unsigned, since they wrap around.
using integer_sum = std::uint32_t;

template <std::size_t N>
class output_run {
 public:
  /// It must start inside the output.
  __device__ output_run(const product& problem, tile_origin at)
      : problem_(problem), at_(at), count_(static_cast<int>(min(problem.left.lines - at.row, std::int64_t{N}))) {}

  __device__ __forceinline__ void finish(std::array<integer_sum, N> sums) const {
    if (problem_.left.line_sums.exists() || problem_.right.line_sums.exists()) subtract_zero_points(sums);
    if (problem_.output.type == data_type::s32 && problem_.is_plain() && problem_.alpha.get() == 1) return store(sums);
    finish(run_of<float, N>([&](int i) { return static_cast<float>(static_cast<std::int32_t>(sums[i])); }));
  }

  __device__ __forceinline__ void finish(std::array<float, N> values) const {
    const float alpha = problem_.alpha.get(), beta = problem_.beta.get();
    values = run_of<float, N>([&](int i) { return alpha == 0 ? 0 : alpha * values[i]; });

    // These loops stay rolled, for the size of the code.
#pragma unroll 1
    for (int side = 0; side < 2; ++side) {
      if (!operand(side).scales.exists() || operand(side).is_packed()) continue;
      const auto scales = widen_scales(operand(side).scales.type, load_by_line(side, operand(side).scales));
      values = run_of<float, N>([&](int i) { return values[i] * scales[i]; });
    }
#pragma unroll 1
    for (int term = 0; term < 2; ++term) {
      const matrix_view& view = term == 0 ? problem_.output : problem_.bias;
      const float weight = term == 0 ? beta : 1;
      if (weight == 0 || !view.exists()) continue;
      const auto addends = widen_scales(view.type, load(view, view.row_stride, view.column_stride));
      values = run_of<float, N>([&](int i) { return values[i] + weight * addends[i]; });
    }

    values = activated(problem_.activation, values);
    if (problem_.output_scale != 1) values = run_of<float, N>([&](int i) { return values[i] / problem_.output_scale; });
    if (problem_.output_zero_point != 0) values = run_of<float, N>([&](int i) { return values[i] + problem_.output_zero_point; });
    store(narrow(problem_.output.type, values));
  }

 private:
  [[nodiscard]] __device__ const product_operand& operand(int side) const { return side == 0 ? problem_.left : problem_.right; }

  /// The sum of (a - za) (b - zb) is that of a b, less za times that of b, less zb times that of a, plus k za zb.
  __device__ __forceinline__ void subtract_zero_points(std::array<integer_sum, N>& sums) const {
    auto both = run_of<integer_sum, N>([&](int) { return static_cast<integer_sum>(problem_.k); });
#pragma unroll 1
    for (int side = 0; side < 2; ++side) {
      const matrix_view& view = operand(side).zero_points;
      if (!view.exists()) {
        both = {};
        continue;
      }
      const code_run<N> codes = load_by_line(side, view), others = load_by_line(1 - side, operand(1 - side).line_sums);
#pragma unroll
      for (std::size_t i = 0; i < N; ++i) {
        const auto zero_point = static_cast<integer_sum>(integer_of(view.type, codes[i]));
        sums[i] -= zero_point * others[i];
        both[i] *= zero_point;
      }
    }
    sums = run_of<integer_sum, N>([&](int i) { return sums[i] + both[i]; });
  }

  [[nodiscard]] __device__ std::int64_t first_in(const matrix_view& view, std::int64_t down, std::int64_t across) const {
    return view.offset_of(problem_.batches, at_.batch) + at_.row * down + at_.column * across;
  }

  /// Past the last row, it reads that row again.
  [[nodiscard]] __device__ __forceinline__ code_run<N> load(const matrix_view& view, std::int64_t down, std::int64_t across) const {
    const std::int64_t first = first_in(view, down, across);
    return load_codes<N>(view.data, view.type, [&](int i) { return first + min(i, count_ - 1) * down; });
  }

  /// The left operand's lines are the output's rows, and the right one's are its columns.
  [[nodiscard]] __device__ __forceinline__ code_run<N> load_by_line(int side, const matrix_view& view) const {
    return load(view, side == 0 ? view.row_stride : 0, side == 0 ? 0 : view.row_stride);
  }

  __device__ __forceinline__ void store(const code_run<N>& codes) const {
    const matrix_view& output = problem_.output;
    const std::int64_t first = first_in(output, output.row_stride, output.column_stride);
    store_codes(output.data, output.type, first, output.row_stride, count_, codes);
  }

  const product& problem_;
  tile_origin at_;
  int count_;
};

/// A tile's sums on their way through shared memory, in `Parts` that have yet to be added.
template <class Sum, int Rows, int Columns, int Parts = 1>
struct staged_sums {
  Sum values[Parts][Rows][Columns];

  /// Groups of 8 columns swap places from row to row, which spreads a warp's stores over the banks.
  __device__ Sum& at(int part, int row, int column) { return values[part][row][column ^ row % 4 * 8]; }

  /// Every thread calls this, once it has stored its own. The grid's x is a cluster whose blocks each hold a part of k.
  /// They share out the tile, and add in a fixed order.
  __device__ __forceinline__ void finish(const product& problem, tile_origin tile) {
    constexpr int run = 4;
    const int blocks = static_cast<int>(gridDim.x), threads = static_cast<int>(blockDim.x);
    blocks > 1 ? this_cluster().sync() : __syncthreads();
#pragma unroll 1
    for (int item = blockIdx.x * threads + threadIdx.x; item < Rows / run * Columns; item += blocks * threads) {
      const int row = item / Columns * run, column = item % Columns;
      if (tile.row + row >= problem.left.lines || tile.column + column >= problem.right.lines) continue;
      std::array<Sum, run> sums{};
#pragma unroll 2
      for (int block = 0; block < blocks; ++block) {
        staged_sums& theirs = blocks > 1 ? *this_cluster().map(this, block) : *this;
#pragma unroll
        for (int i = 0; i < Parts * run; ++i) sums[i % run] += theirs.at(i / run, row + i % run, column);
      }
      output_run<run>(problem, {tile.batch, tile.row + row, tile.column + column}).finish(sums);
    }

    // Nobody may reuse this memory, or return, while another still reads it. Nothing needs to become visible.
    if (blocks == 1) return __syncthreads();
    platform::cluster_arrive_relaxed();
    platform::cluster_wait();
  }
};

}  // namespace gantry::detail
