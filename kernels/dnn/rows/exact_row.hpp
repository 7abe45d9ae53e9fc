// The slow way to rewrite a row: element by element, in any layout, with sums in f64. It takes the rows whose squares
// leave the range of f32, and those so long that a sum in f32 would drift.
#pragma once

#include <limits>

#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/rows/row_problem.hpp"

namespace gantry::detail {

/// Every thread of the team makes each call, and a rule's `rewrite_exactly` is a few of them.
template <class Rule>
class exact_row {
 public:
  __device__ exact_row(const row_problem<Rule>& problem, std::int64_t row) : problem_(problem), row_(row) {}

  [[nodiscard]] __device__ std::int64_t index() const { return row_; }

  template <class Term>
  [[nodiscard]] __device__ double sum_of(Term term) const {
    return reduce(0, term, [](double a, double b) { return a + b; });
  }

  template <class Term>
  [[nodiscard]] __device__ double mean_of(Term term) const {
    return sum_of(term) / static_cast<double>(problem_.columns);
  }

  /// It ignores a NaN.
  [[nodiscard]] __device__ float max() const {
    return static_cast<float>(reduce(
        -std::numeric_limits<double>::infinity(), [](float x) { return x; },
        [](double a, double b) { return fmax(a, b); }));
  }

  /// Writes `output_of(value)`, times the column's weight and plus its bias, where there are any.
  template <class OutputOf>
  __device__ void store(OutputOf output_of) const {
    for_each([&](std::int64_t column, float x) {
      double output = output_of(x);
      if (problem_.weights.data != nullptr) output *= load(problem_.weights, row_, column);
      if (problem_.biases.data != nullptr) output += load(problem_.biases, row_, column);
      if constexpr (has_residual<Rule>) {
        if (problem_.rule.sum.data != nullptr) store(problem_.rule.sum, column, x);
      }
      store(problem_.dst, column, static_cast<float>(output));
    });
  }

 private:
  __device__ static float load(const row_operand& from, std::int64_t row, std::int64_t column) {
    return scalar_access{from.type}.load(from.data, from.rows.offset(row) + from.columns.offset(column));
  }

  __device__ void store(const row_operand& to, std::int64_t column, float value) const {
    scalar_access{to.type}.store_element(to.data, to.rows.offset(row_) + to.columns.offset(column), value);
  }

  /// Calls `visit(column, value)` for this thread's share.
  template <class Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll 1
    for (std::int64_t column = blockIdx.x * blockDim.x + threadIdx.x; column < problem_.columns;
         column += gridDim.x * blockDim.x) {
      float x = load(problem_.src, row_, column);
      if constexpr (has_residual<Rule>)
        x = rounded_to(problem_.src.type, x + load(problem_.rule.residual, row_, column));
      visit(column, x);
    }
  }

  template <class Term, class Merge>
  [[nodiscard]] __device__ double reduce(double identity, Term term, Merge merge) const {
    double own = identity;
    for_each([&](std::int64_t /*column*/, float x) { own = merge(own, term(x)); });
    return reduce_across_team(own, identity, merge);
  }

  const row_problem<Rule>& problem_;
  std::int64_t row_;
};

template <class Rule>
__device__ __forceinline__ void rewrite_row_exactly(const row_problem<Rule>& problem, std::int64_t row) {
  problem.rule.rewrite_exactly(exact_row(problem, row));
}

/// This calls the function above without inlining it. That spares registers in a kernel that uses many, while inlining
/// spares them in one that uses few.
template <class Rule>
GANTRY_SLOW_PATH void call_rewrite_row_exactly(const row_problem<Rule>& problem, std::int64_t row) {
  rewrite_row_exactly(problem, row);
}

template <class Rule>
__global__ void __launch_bounds__(max_row_threads, 2)
    rewrite_rows_exactly(const GANTRY_GRID_CONSTANT row_problem<Rule> problem) {
  if (team_index() >= problem.rows) return;
  wait_and_allow_next_launch();
  rewrite_row_exactly(problem, team_index());
}

}  // namespace gantry::detail
