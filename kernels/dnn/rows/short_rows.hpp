// Rows of up to four elements, such as the logits of two classes, would leave most of a run empty. So here a run lies
// across eight rows, and a thread has one for each column.
#pragma once

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/rows/row_problem.hpp"

namespace gantry::detail {

struct short_rows {
  static constexpr int threads = 128, most_columns = 4;
  using values = std::array<run_values, most_columns>;

  std::int64_t rows, columns;

  /// Whether they suit these operands. Fewer rows would not fill the device.
  [[nodiscard]] bool suit(const std::same_as<row_operand> auto&... operands) const {
    return columns <= most_columns && rows >= std::int64_t{threads} * run_size * capabilities().multiprocessors &&
           ((operands.rows.rank == 1) && ...);
  }
  [[nodiscard]] config options() const { return blocks_along_yz(divide_up(rows, threads * run_size), block(threads)); }

  /// Columns past the end are `padding`.
  [[nodiscard]] __device__ __forceinline__ values load(const row_operand& from, float padding) const {
    const auto loaded = run_of<loaded_run, most_columns>([&](int column) { return place(from, column).gather(); });
    return run_of<run_values, most_columns>([&](int column) {
      return column < columns ? values_of_gathered(from.type, loaded[column])
                              : run_of<float, run_size>([&](int) { return padding; });
    });
  }

  /// A column's stores would each write a part of every sector, so dense rows are first joined in shared memory.
  template <class ValueAt>
  __device__ __forceinline__ void store(const row_operand& to, ValueAt value_at) const {
    __shared__ pack joined[threads * most_columns][2];
    const auto width = static_cast<unsigned>(columns);
    const bool is_dense = to.columns.is_dense() && to.rows.strides[0] == columns;
#pragma unroll
    for (unsigned column = 0; column < most_columns; ++column) {
      if (column >= width) break;
      const run_values results = value_at(column);
      if (!is_dense) {
        place(to, column).scatter(rounded_run(to.type, results));
        continue;
      }
#pragma unroll
      for (unsigned e = 0; e < run_size; ++e)
        reinterpret_cast<float*>(joined)[(e * threads + threadIdx.x) * width + column] = results[e];
    }
    if (!is_dense) return;
    block_sync();
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < threads * width; i += threads) {
      const std::int64_t first = (index_along_yz() * threads * width + i) * run_size;
      run_place(to.data, to.type, first, 1, present_from(first, rows * width))
          .store(std::bit_cast<run_values>(std::array{load_pack(&joined[i][0]), load_pack(&joined[i][1])}));
    }
  }

 private:
  [[nodiscard]] __device__ __forceinline__ run_place<> place(const row_operand& of, int column) const {
    const std::int64_t first = index_along_yz() * threads * run_size + threadIdx.x;
    return {of.data, of.type, first * of.rows.strides[0] + column * of.columns.strides[0], threads * of.rows.strides[0],
            column < columns ? present_from(0, (rows - first + threads - 1) / threads) : 0};
  }
};

/// One such row, as a Rule of row_kernel.hpp sees a tile.
struct short_row {
  const short_rows::values& held;
  int row;

  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
#pragma unroll
    for (int column = 0; column < short_rows::most_columns; ++column) visit(held[column][row]);
  }
  [[nodiscard]] __device__ __forceinline__ float max() const {
    return fmaxf(fmaxf(held[0][row], held[1][row]), fmaxf(held[2][row], held[3][row]));
  }
};

/// This is for a rule that has no operands of its own, and for which f32 is always enough.
template <class Rule>
__global__ void __launch_bounds__(short_rows::threads)
    rewrite_short_rows(const GANTRY_GRID_CONSTANT row_problem<Rule> problem) {
  const short_rows own{problem.rows, problem.columns};
  wait_and_allow_next_launch();
  short_rows::values held = own.load(problem.src, Rule::padding);
#pragma unroll
  for (int row = 0; row < run_size; ++row) {
    const auto output_of = problem.rule.finish(Rule::fold(Rule::empty(), short_row{held, row}), 0, problem.columns);
#pragma unroll
    for (int column = 0; column < short_rows::most_columns; ++column) held[column][row] = output_of(held[column][row]);
  }
  own.store(problem.dst, [&](int column) { return held[column]; });
}

}  // namespace gantry::detail
