// geqrf and gels.
#include <gantry/blas/solvers.hpp>

#include "kernels/blas/solvers/planned_solver.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {
namespace {

/// One block makes a panel's reflections, and all the other columns wait for it.
constexpr std::int64_t qr_panel_columns = 8;

void factor_qr(const reflectors& all, std::int64_t columns, const step_sink& step) {
  for (reflectors panel = all; panel.first < all.end; panel.first = panel.end) {
    panel.end = std::min(panel.first + qr_panel_columns, all.end);
    step(panel);
    if (panel.end < columns) step(reflections{panel, part_of(all.v, 0, panel.end), columns - panel.end, true});
  }
}

/// A wide A is factored as its transpose, which leaves the same numbers as LAPACK's LQ. Its Q is then conjugated.
void solve_by_qr(const blas::qr_attributes& given, planned_solver::views of, const step_sink& step) {
  const matrix_view &a = of[0], &b = of[1], &info = of[2], &tau = of[3];
  const std::int64_t count = given.batches.count, sides = given.nrhs;
  const std::int64_t rank = std::min(given.m, given.n), rows = std::max(given.m, given.n);
  const bool is_wide = given.m < given.n, is_least_squares = is_wide == (given.transpose != blas::op::none) && rank > 0;
  const reflectors q{is_wide ? transposed(a) : a, tau, rows, 0, rank, count};
  factor_qr(q, rank, step);
  step(zero_search{a, info, rank, count});
  if (sides == 0) return;

  const trsm_problem solve{
      system_of(a, rank, is_wide ? triangle::lower : triangle::upper, given.transpose, blas::diagonal::non_unit), b,
      sides, count};
  const reflections multiply{q, b, sides, is_least_squares, is_wide};
  if (is_least_squares) {
    step(multiply);
    return step(solve);
  }
  if (rows > rank) step(matrix_fill{part_of(b, rank, 0), rows - rank, sides, count});
  if (rank == 0) return;
  step(solve);
  step(multiply);
}

solver_operand checked_qr_matrix(const blas_checks& require, const blas::qr_attributes& given) {
  require.type("type", given.type, blas_types);
  if (require.transposes("transpose", given.transpose) && is_complex(given.type) &&
      given.transpose == blas::op::transpose)
    require.refuse("transpose = transpose is not offered in ", name_of(given.type),
                   "; use none or conjugate_transpose");
  require.size("m", given.m);
  require.size("n", given.n);
  require.size("nrhs", given.nrhs);
  require.leading_dimension("lda", given.lda, given.m, given.n);
  static_cast<void>(require.has_batches(given.batches, {"stride_a", "stride_b"}, false));
  return {"a", view_of(given.type, given.lda, false, planned_steps(given.batches)[0]), given.m, given.n, true};
}

}  // namespace

template <>
auto builder<blas::geqrf_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  const solver_operand a = checked_qr_matrix(blas_checks::of_level_3("geqrf"), given);
  const std::int64_t rank = std::min(given.m, given.n);
  const solver_operand tau{"tau", view_of(given.type, rank, false, planned_steps(given.batches)[1]), rank, 1, true};
  return planned_solver(plan, {a, tau}, given.batches.count, [=](planned_solver::views of, const step_sink& step) {
    factor_qr({of[0], of[1], given.m, 0, rank, given.batches.count}, given.n, step);
  });
}

template <>
auto builder<blas::gels_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  constexpr auto require = blas_checks::of_level_3("gels");
  const solver_operand a = checked_qr_matrix(require, given);
  const std::int64_t rank = std::min(given.m, given.n), rows = std::max(given.m, given.n);
  require.leading_dimension("ldb", given.ldb, rows, given.nrhs);
  const solver_operand b{"b", view_of(given.type, given.ldb, false, planned_steps(given.batches)[1]), rows, given.nrhs,
                         true};
  const solver_operand tau{nullptr, view_of(given.type, rank, false, {rank}), rank, 1, true};
  return planned_solver(plan, {a, b, info_operand(), tau}, given.batches.count, std::bind_front(solve_by_qr, given));
}

}  // namespace gantry::detail

namespace gantry::blas {

void geqrf(const batch& on, std::int64_t m, std::int64_t n, output a, std::int64_t lda, output tau) {
  geqrf_plan(on, {detail::first_type_among(a, tau), m, n, lda, op::none, 0, 0, detail::batches_of(on, a, tau)})
      .run_batched(on, a, tau);
}

void gels(const batch& on, op transpose, std::int64_t m, std::int64_t n, std::int64_t nrhs, output a, std::int64_t lda,
          output b, std::int64_t ldb, output_pointer info) {
  gels_plan(on, {detail::first_type_among(a, b), m, n, lda, transpose, nrhs, ldb, detail::batches_of(on, a, b)})
      .run_batched(on, a, b, info);
}

}  // namespace gantry::blas
