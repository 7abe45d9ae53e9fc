// The kernel under embeddings, the permutation of tokens, and their gradients: each row of dst is a sum of rows of src.
//
// A Terms type says which:
//   range_of(row)  the first of that row's terms, and their end;
//   at(term)       a term's row of src, or -1 for none, and its weight.
#pragma once

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/rows/row_problem.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

struct term_range {
  std::int64_t first, end;
};

struct weighted_row {
  std::int64_t row;
  float weight = 1;
};

template <class Terms>
struct gather_problem {
  Terms terms;
  row_operand src, dst;
  std::int64_t rows, columns;
  wide_divisor row_runs;
  int sharers;  ///< The neighbouring lanes that share the terms of one run.
  bool accumulates;
};

constexpr int gathering_threads = 256;

template <class Terms>
__global__ void __launch_bounds__(gathering_threads)
    gather_rows(const GANTRY_GRID_CONSTANT gather_problem<Terms> given) {
  constexpr int at_once = Terms::at_once;
  const gather_problem<Terms>& problem = in_place(&given);
  const int sharers = problem.sharers, member = static_cast<int>(threadIdx.x) & (sharers - 1);
  const std::int64_t run = (index_along_yz() * gathering_threads + threadIdx.x) >> (__ffs(sharers) - 1);
  const std::int64_t row = run / problem.row_runs, column = (run - row * problem.row_runs.value()) * run_size;
  const auto place_in = [&](const row_operand& of, std::int64_t its_row) {
    const std::int64_t stride = of.columns.strides[0];
    return run_place(of.data, of.type, of.rows.offset(std::max<std::int64_t>(its_row, 0)) + column * stride, stride,
                     its_row >= 0 ? present_from(column, problem.columns) : 0);
  };
  wait_and_allow_next_launch();

  const auto [first, end] = row < problem.rows ? problem.terms.range_of(row) : term_range{0, 0};
  long_sum<run_values, float> sums{};
#pragma unroll 1
  for (std::int64_t term = first + member; term < end; term += at_once * sharers) {
    const auto terms = run_of<weighted_row, at_once>(
        [&](int i) { return term + i * sharers < end ? problem.terms.at(term + i * sharers) : weighted_row{-1}; });
    const auto loaded = run_of<loaded_run, at_once>([&](int i) { return place_in(problem.src, terms[i].row).load(); });
    const auto values = run_of<run_values, at_once>([&](int i) { return values_of(problem.src.type, loaded[i]); });
    const run_values added = run_of<float, run_size>([&](int e) {
      float sum = terms[0].weight * values[0][e];
#pragma unroll
      for (int i = 1; i < at_once; ++i) sum += terms[i].weight * values[i][e];
      return sum;
    });
    term == first + member ? void(sums.sum = added) : sums.add(added);
  }
  run_values total = sums.sum;
  if (sharers > 1) total = run_of<float, run_size>([&](int e) { return warp_sum(total[e], sharers); });
  if (row >= problem.rows || member != 0 || (problem.accumulates && first == end)) return;
  if (problem.accumulates) {
    const run_values before = place_in(problem.dst, row).values();
    total = run_of<float, run_size>([&](int e) { return before[e] + total[e]; });
  }
  place_in(problem.dst, row).store(total);
}

/// The last axis of both tensors is their columns, and the others count their rows.
template <class Terms>
class planned_gather {
 public:
  planned_gather(const tensor_layout& src, const tensor_layout& dst, int sharers = 1, bool accumulates = false) {
    if (dst.element_count() == 0) return;
    const auto [rows, columns] = rows_and_columns(dst, dst.rank() - 1, dst.rank());
    const std::int64_t row_runs = divide_up(columns, run_size);
    shape_ = {{},
              {src, src.rank() - 1, src.rank()},
              {dst, dst.rank() - 1, dst.rank()},
              rows,
              columns,
              wide_divisor(row_runs),
              sharers,
              accumulates};
    if (src.element_count() == 0) shape_.src.rows = {};
    launch_.emplace(blocks_along_yz(divide_up(rows * row_runs * sharers, gathering_threads), block(gathering_threads)),
                    gather_rows<Terms>);
  }

  void run(const context& on, const Terms& terms, void* src, void* dst) const {
    gather_problem<Terms> bound = shape_;
    bound.terms = terms;
    bound.src.data = src;
    bound.dst.data = dst;
    if (launch_) (*launch_)(on, bound);
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(launch_); }

 private:
  gather_problem<Terms> shape_{};
  std::optional<planned_launch<gather_problem<Terms>>> launch_;
};

}  // namespace gantry::detail
