// A solver is written once, as a function that names its steps in order. The plan calls it on views with no data, and
// plans each step. A run calls it again on the real ones, and launches each.
#pragma once

#include <variant>

#include "kernels/blas/level3/matrix_sum.hpp"
#include "kernels/blas/solvers/householder.hpp"
#include "kernels/blas/solvers/lu_kernels.hpp"
#include "kernels/blas/solvers/trsm.hpp"

namespace gantry::detail {

/// Sets a matrix to 0 or to the identity.
struct matrix_fill {
  matrix_view c;
  std::int64_t rows, columns, batch_count;
  bool has_unit_diagonal = false;
};

using solver_step =
    std::variant<blas_gemm, trsm_problem, matrix_fill, lu_panel, row_swaps, zero_search, reflectors, reflections>;
using step_sink = std::function<void(const solver_step&)>;

/// The system of one triangle of the first n rows and columns of a column-major view.
triangular_system system_of(const matrix_view& a, std::int64_t n, triangle part, blas::op transpose,
                            blas::diagonal diag);

struct solver_operand {
  const char* field;  ///< It is null for one that lies in the workspace, whose batches are dense.
  matrix_view view;   ///< It does not exist for one that the plan has none of.
  std::int64_t rows, columns;
  bool is_written;
  triangle part = triangle::both;
};

inline solver_operand info_operand() { return {"info", view_of(data_type::s32, 1, false, {1}), 1, 1, true}; }

class planned_solver {
 public:
  using views = std::span<const matrix_view>;
  using algorithm = std::function<void(views, const step_sink&)>;

  /// The operands are in the order of the routine's struct, and any in the workspace is the last.
  planned_solver(planner& plan, std::vector<solver_operand> operands, std::int64_t batch_count, algorithm steps);

  template <class Addresses>
  void run(const context& on, const Addresses& given) const {
    std::apply([&](const auto&... each) { run_on(on, {each...}); }, fields_of(given));
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return own_bytes_ + step_bytes_; }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(planned_); }

 private:
  struct planned_step {
    std::function<void(const context&, const solver_step&, std::byte* workspace)> run;
    std::function<std::vector<launch_report>()> launches;
  };

  template <class Step>
  void add(planner& plan, const Step& shape);
  void run_on(const context& on, const std::vector<batched_pointer>& given) const;

  blas_checks require_;
  std::vector<solver_operand> operands_;
  std::int64_t batch_count_;
  algorithm steps_;
  std::vector<planned_step> planned_;
  std::size_t own_bytes_ = 0, step_bytes_ = 0;
};

/// Pivots and `info` have 32 bits.
inline void check_order(const blas_checks& require, const char* field, std::int64_t n) {
  require.size(field, n);
  if (n > 1 << 29) require.refuse_past_limit(field, " = ", n, " exceeds the limit of 2^29");
}

}  // namespace gantry::detail
