// getrf, and the solves and inverses that follow from triangular factors.
#include <gantry/blas/solvers.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/blas/solvers/planned_solver.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {
namespace {

using blas::diagonal, blas::op;

/// Beyond this, a wider left half makes the GEMM no faster, and only adds steps to the solve before it.
constexpr int widest_half = 512;

struct lu_factors {
  matrix_view a, pivots;
  int n;
  std::int64_t batch_count;

  /// Factors the left half, updates the right half by a solve and a GEMM, and factors that.
  void factor(int first, int end, const step_sink& step) const {  // NOLINT(misc-no-recursion)
    for (const int width = lu_panel_columns(a.type); end - first > width;) {
      const int half = std::min<int>(round_up((end - first + 1) / 2, width), widest_half), middle = first + half;
      factor(first, middle, step);
      const matrix_view upper_right = part_of(a, first, middle);
      step(trsm_problem{system_of(part_of(a, first, first), half, triangle::lower, op::none, diagonal::unit),
                        upper_right, end - middle, batch_count});
      step(blas_gemm{n - middle,
                     end - middle,
                     half,
                     {part_of(a, middle, first)},
                     {upper_right},
                     part_of(a, middle, middle),
                     {-1},
                     {1},
                     batch_count});
      first = middle;
    }
    step(lu_panel{a, pivots, n, first, end - first, batch_count});
    if (pivots.exists() && end - first < n) step(row_swaps{a, pivots, n, first, end, n, batch_count, false, true});
  }

  void solve(op transpose, const matrix_view& b, std::int64_t sides, const step_sink& step) const {
    const trsm_problem lower{system_of(a, n, triangle::lower, transpose, diagonal::unit), b, sides, batch_count};
    const trsm_problem upper{system_of(a, n, triangle::upper, transpose, diagonal::non_unit), b, sides, batch_count};
    const bool transposes = transpose != op::none;
    const row_swaps swaps{b, pivots, n, 0, n, sides, batch_count, transposes};
    if (pivots.exists() && !transposes) step(swaps);
    step(transposes ? upper : lower);
    step(transposes ? lower : upper);
    if (pivots.exists() && transposes) step(swaps);
  }
};

/// Checks the attributes, and returns A, the pivots, and any matrix of that many columns that the routine writes.
std::vector<solver_operand> lu_operands(const planner& plan, const blas::lu_attributes& given,
                                        const char* output = nullptr, std::int64_t columns = 0) {
  const blas_checks require = blas_checks::of_level_3(plan.operation);
  require.type("type", given.type, blas_types);
  static_cast<void>(require.transposes("transpose", given.transpose));
  check_order(require, "n", given.n);
  require.size("nrhs", given.nrhs);
  require.leading_dimension("lda", given.lda, given.n, given.n);
  if (output != nullptr) require.leading_dimension(concatenate("ld", output).c_str(), given.ldb, given.n, columns);
  static_cast<void>(require.has_batches(given.batches, {"stride_a", "stride_b"}, false));
  require.reach("stride_pivots", given.stride_pivots, given.batches.count);

  const auto [of_a, of_output, unused] = planned_steps(given.batches);
  const matrix_view pivots =
      given.has_pivots ? view_of(data_type::s32, given.n, false, {given.stride_pivots}) : matrix_view{};
  std::vector<solver_operand> operands{
      {"a", view_of(given.type, given.lda, false, of_a), given.n, given.n, output == nullptr},
      {"pivots", pivots, given.n, 1, output == nullptr}};
  if (output != nullptr)
    operands.push_back({output, view_of(given.type, given.ldb, false, of_output), given.n, columns, true});
  return operands;
}

lu_factors factors_of(const blas::lu_attributes& given, planned_solver::views of) {
  return {of[0], of[1], static_cast<int>(given.n), given.batches.count};
}

}  // namespace

template <>
auto builder<blas::getrf_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  std::vector<solver_operand> operands = lu_operands(plan, given);
  operands.push_back(info_operand());
  return planned_solver(plan, operands, given.batches.count, [given](planned_solver::views of, const step_sink& step) {
    const lu_factors lu = factors_of(given, of);
    if (lu.n > 0) lu.factor(0, lu.n, step);
    step(zero_search{lu.a, of[2], lu.n, lu.batch_count});
  });
}

template <>
auto builder<blas::getrs_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  return planned_solver(plan, lu_operands(plan, given, "b", given.nrhs), given.batches.count,
                        [given](planned_solver::views of, const step_sink& step) {
                          if (given.n > 0 && given.nrhs > 0)
                            factors_of(given, of).solve(given.transpose, of[2], given.nrhs, step);
                        });
}

template <>
auto builder<blas::getri_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  std::vector<solver_operand> operands = lu_operands(plan, given, "c", given.n);
  operands.push_back(info_operand());
  return planned_solver(plan, operands, given.batches.count, [given](planned_solver::views of, const step_sink& step) {
    const lu_factors lu = factors_of(given, of);
    step(zero_search{lu.a, of[3], lu.n, lu.batch_count});
    if (lu.n == 0) return;
    step(matrix_fill{of[2], lu.n, lu.n, lu.batch_count, true});
    lu.solve(op::none, of[2], lu.n, step);
  });
}

template <>
auto builder<blas::trtri_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  constexpr auto require = blas_checks::of_level_3("trtri");
  require.type("type", given.type, blas_types);
  const triangle part =
      triangle_options(require, given.uplo, op::none, given.diag).is_upper ? triangle::upper : triangle::lower;
  const std::int64_t n = given.n, count = given.batches.count;
  require.size("n", n);
  require.leading_dimension("lda", given.lda, n, n);
  require.leading_dimension("ldc", given.ldc, n, n);
  if (!require.has_batches(given.batches, {"stride_a", "stride_c"}, n > 0)) return no_launches();
  const auto [of_a, of_c, unused] = planned_steps(given.batches);
  return planned_solver(plan,
                        {{"a", view_of(given.type, given.lda, false, of_a), n, n, false, part},
                         {"c", view_of(given.type, given.ldc, false, of_c), n, n, true}},
                        count, [=](planned_solver::views of, const step_sink& step) {
                          step(matrix_fill{of[1], n, n, count, true});
                          step(trsm_problem{system_of(of[0], n, part, op::none, given.diag), of[1], n, count});
                        });
}

}  // namespace gantry::detail

namespace gantry::blas {

using detail::batches_of, detail::first_type_among;

void getrf(const batch& on, std::int64_t n, output a, std::int64_t lda, output pivots, output_pointer info) {
  getrf_plan(on,
             {first_type_among(a), n, lda, op::none, 0, 0, batches_of(on, a), pivots.address != nullptr, pivots.stride})
      .run_batched(on, a, pivots, info);
}

void getrs(const batch& on, op transpose, std::int64_t n, std::int64_t nrhs, input a, std::int64_t lda, input pivots,
           output b, std::int64_t ldb) {
  getrs_plan(on, {first_type_among(a, b), n, lda, transpose, nrhs, ldb, batches_of(on, a, b), pivots.address != nullptr,
                  pivots.stride})
      .run_batched(on, a, pivots, b);
}

void getri(const batch& on, std::int64_t n, input a, std::int64_t lda, input pivots, output c, std::int64_t ldc,
           output_pointer info) {
  getri_plan(on, {first_type_among(a, c), n, lda, op::none, 0, ldc, batches_of(on, a, c), pivots.address != nullptr,
                  pivots.stride})
      .run_batched(on, a, pivots, c, info);
}

void trtri(const batch& on, fill uplo, diagonal diag, std::int64_t n, input a, std::int64_t lda, output c,
           std::int64_t ldc) {
  trtri_plan(on, {first_type_among(a, c), uplo, diag, n, lda, ldc, batches_of(on, a, c)}).run_batched(on, a, c);
}

}  // namespace gantry::blas
