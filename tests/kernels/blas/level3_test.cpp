// Netlib's testers stop at size 9. These cross each tile and panel.
#include "kernels/blas/level3/blas_gemm.hpp"
#include "tests/kernels/blas/stored_operand.hpp"

namespace gantry::test {
namespace {

using blas::diagonal, blas::fill, blas::op, blas::side, blas::storage;

/// So that op() of it has that shape.
arrangement before(op transpose, index rows, index columns, index gap = 1) {
  return transpose == op::none ? arrangement::full(rows, columns, gap) : arrangement::full(columns, rows, gap);
}

TEST(level3, gemm) {
  for_seeded_cases(5, [](data_type type, chooser& choose) {
    const index m = choose.size(140, 400), n = choose.size(70, 400), k = choose.size(70, 200);
    const op op_a = choose.op(), op_b = choose.op();
    const auto alpha = choose.alpha(type), beta = choose.beta(type);
    const stored_operand a(type, before(op_a, m, k), 1, contents::random, 1), b(type, before(op_b, k, n), 2),
        c(type, arrangement::full(m, n), 3, old_output(beta));
    blas::gemm({}, op_a, op_b, m, n, k, alpha, a.in(), a.ld(), b.in(), b.ld(), beta, c.out(), c.ld());
    EXPECT_TRUE(c.is(alpha * (a.values().after(op_a) * b.values().after(op_b)) + beta * c.values()));
  });
}

/// Whether or not the cost model would pick it for so small a product.
TEST(level3, every_method_of_the_wide_loop_writes_its_triangle) {
  constexpr detail::blas_checks require{"test"};
  detail::planner plan("test");
  for_seeded_cases(1, [&](data_type type, chooser& choose) {
    const index n = capabilities().is_emulated ? detail::is_complex(type) ? 67 : 131 : 275;
    const index k = 1 + (capabilities().is_emulated ? 2 : 9) * 1024 / bits_of(type);
    const stored_operand a(type, arrangement::full(n, k), 1), b(type, arrangement::full(k, n), 2);
    const matrix gemm_problem = a.values() * b.values();
    detail::blas_gemm problem{
        n,   n,  k, {detail::view_of(type, a.ld())}, {detail::view_of(type, b.ld())}, detail::view_of(type, n + 3),
        {1}, {2}};
    problem.written = detail::triangle::lower;
    for (const detail::gemm_config& config : detail::gemm_configs_for(plan, problem.oriented(), 0)) {
      const fill uplo = choose.uplo();
      const stored_operand c(type, arrangement::triangle(storage::full, uplo, n), 3);
      problem.written = uplo == fill::upper ? detail::triangle::upper : detail::triangle::lower;
      bind(require, "a", a.in(), problem.a.values), bind(require, "b", b.in(), problem.b.values),
          bind(require, "c", c.out(), problem.c);
      detail::planned_gemm(plan, problem.oriented(), config).run({}, problem.oriented(), nullptr);
      EXPECT_TRUE(c.is(gemm_problem + 2 * c.values())) << config;
    }
  });
}

TEST(level3, double_precision_takes_the_matrix_instructions) {
  SKIP_UNLESS(detail::arch_of(capabilities()).has_f64_mma);
  const blas::gemm_plan plan({data_type::f64, op::none, op::none, 4096, 4096, 4096, 4096, 4096, 4096});
  EXPECT_TRUE(mentions(plan.launches().at(0).kernel, {"f64_mma_gemm", "f64_m"}));
}

TEST(level3, symm_and_hemm) {
  for_seeded_cases(3, [](data_type type, chooser& choose) {
    const index m = choose.size(100, 300), n = choose.size(70, 300);
    const side stands = choose.side();
    const fill uplo = choose.uplo();
    const bool is_hermitian = choose.flag();
    const auto alpha = choose.alpha(type), beta = choose.beta(type);
    const stored_operand a(type, arrangement::triangle(storage::full, uplo, stands == side::left ? m : n), 1,
                           is_hermitian ? contents::real_diagonal : contents::random);
    const stored_operand b(type, arrangement::full(m, n), 2), c(type, arrangement::full(m, n, 2), 3, old_output(beta));
    (is_hermitian ? blas::hemm : blas::symm)({}, stands, uplo, m, n, alpha, a.in(), a.ld(), b.in(), b.ld(), beta,
                                             c.out(), c.ld());
    const matrix square = a.values().mirrored(uplo, is_hermitian);
    EXPECT_TRUE(c.is(alpha * (stands == side::left ? square * b.values() : b.values() * square) + beta * c.values()));
  });
}

TEST(level3, rank_k_updates) {
  for_seeded_cases(5, [](data_type type, chooser& choose) {
    const index n = choose.size(140, 400), k = choose.size(40, 200);
    const fill uplo = choose.uplo();
    const bool is_hermitian = choose.flag(), has_b = choose.flag();
    const op turn = is_hermitian ? op::conjugate_transpose : op::transpose, transpose = choose.among({op::none, turn});
    const auto alpha = choose.alpha(is_hermitian && !has_b ? data_type::f32 : type),
               beta = choose.beta(is_hermitian ? data_type::f32 : type);
    const stored_operand a(type, before(transpose, n, k), 1), b(type, before(transpose, n, k, 2), 2);
    const stored_operand c(type, arrangement::triangle(storage::full, uplo, n), 3,
                           is_hermitian && beta != 0.0 ? contents::real_diagonal : old_output(beta));
    blas::syrk_plan({type, uplo, transpose, n, k, a.ld(), b.ld(), c.ld(), is_hermitian, has_b})
        .run({}, alpha, a.in(), has_b ? b.in() : nullptr, beta, c.out());

    const matrix term = alpha * (a.values().after(transpose) * (has_b ? b : a).values().after(transpose).after(turn));
    const matrix sum = beta * c.values().mirrored(uplo, is_hermitian) + (has_b ? term + term.after(turn) : term);
    EXPECT_TRUE(c.is({n, n, [&](index i, index j) { return sum(i, j).real(is_hermitian && i == j); }}));
  });
}

struct triangular_matrix_case {
  side stands;
  fill uplo;
  op transpose;
  diagonal diag;
  index m, n;
  std::complex<double> alpha;
  stored_operand a, b;
  matrix applied = a.values().with(diag).after(transpose);

  triangular_matrix_case(data_type type, chooser& choose, index size, index others)
      : stands(choose.side()),
        uplo(choose.uplo()),
        transpose(choose.op()),
        diag(choose.diag()),
        m(stands == side::left ? size : others),
        n(stands == side::left ? others : size),
        alpha(choose.alpha(type)),
        a(type, arrangement::triangle(storage::full, uplo, size), 1,
          diag == diagonal::unit ? contents::unit_diagonal : contents::regular),
        b(type, arrangement::full(m, n), 2) {}
};

TEST(level3, trmm) {
  for_seeded_cases(4, [](data_type type, chooser& choose) {
    const index size = choose.size(150, 500);
    const auto [stands, uplo, transpose, diag, m, n, alpha, a, b, applied] =
        triangular_matrix_case(type, choose, size, choose.size(40, 200));
    const stored_operand apart(type, arrangement::full(m, n, 2), 0, contents::poison);
    const stored_operand& c = choose.flag() ? b : apart;
    blas::trmm({}, stands, uplo, transpose, diag, m, n, alpha, a.in(), a.ld(), b.in(), b.ld(), c.out(), c.ld());
    EXPECT_TRUE(c.is(alpha * (stands == side::left ? applied * b.values() : b.values() * applied)));
  });
}

TEST(level3, trsm) {
  for_seeded_cases(6, [](data_type type, chooser& choose) {
    const index panel = 4096 / bits_of(type), size = choose.size(7 * panel / 2, 7 * panel);
    const auto [stands, uplo, transpose, diag, m, n, alpha, a, b, applied] =
        triangular_matrix_case(type, choose, size, choose.size(35, 150));
    blas::trsm({}, stands, uplo, transpose, diag, m, n, alpha, a.in(), a.ld(), b.out(), b.ld());
    const bool is_upper = (uplo == fill::upper) == (transpose == op::none);
    const op turn = stands == side::left ? op::none : op::transpose;
    EXPECT_TRUE(b.is(
        solution_of(applied.after(turn), is_upper == (turn == op::none), alpha * b.values().after(turn)).after(turn)));
  });
}

TEST(level3, geam_and_dgmm) {
  for_seeded_cases(5, [](data_type type, chooser& choose) {
    const index m = choose.size(100, 400), n = choose.size(100, 400);
    const op op_a = choose.op(), op_b = choose.op();
    const auto alpha = choose.alpha(type), beta = choose.beta(type);
    const stored_operand a(type, before(op_a, m, n), 1), b(type, before(op_b, m, n), 2, old_output(beta));
    const stored_operand apart(type, arrangement::full(m, n, 2), 0, contents::poison);
    const stored_operand& c = op_a == op::none ? a : apart;
    blas::geam({}, op_a, op_b, m, n, alpha, a.in(), a.ld(), beta, b.in(), b.ld(), c.out(), c.ld());
    const matrix sum = alpha * a.values().after(op_a) + beta * b.values().after(op_b);
    EXPECT_TRUE(c.is(sum));

    const side stands = choose.side();
    const stored_operand x(type, arrangement::vector(stands == side::left ? m : n, choose.increment()), 3);
    const matrix scales = x.values();
    blas::dgmm({}, stands, m, n, c.in(), c.ld(), x.in(), x.ld(), apart.out(), apart.ld());
    EXPECT_TRUE(apart.is({m, n, [&](index i, index j) { return scales(stands == side::left ? i : j) * sum(i, j); }}));
  });
}

TEST(level3, follows_netlib_on_zero_scalars) {
  constexpr index n = 70;
  const buffer poison(std::vector(n * n, nan)), scalars(std::vector{0.0, 2.0});
  const auto two = blas::scalar::on_device(scalars.data() + 1);
  for (const blas::scalar zero : {blas::scalar(0), blas::scalar::on_device(scalars.data())}) {
    const double* a = zero.is_on_device() ? poison.data() : nullptr;
    const buffer c(std::vector(n * n, 3.0)), solved(std::vector(n, nan)), multiplied(std::vector(n, nan));
    blas::gemm({}, op::none, op::none, n, n, n, zero, a, n, a, n, two, c.data(), n);
    blas::gemm({}, op::none, op::none, n, n, 0, infinity, a, n, a, n, two, c.data(), n);
    blas::symm({}, side::left, fill::upper, n, n, zero, a, n, a, n, two, c.data(), n);
    blas::syr2k({}, fill::upper, op::none, n, n, zero, a, n, a, n, two, c.data(), n);
    blas::trsm({}, side::left, fill::upper, op::none, diagonal::non_unit, n, 1, zero, a, n, solved.data(), n);
    blas::trmm({}, side::left, fill::upper, op::none, diagonal::non_unit, n, 1, zero, a, n, a, n, multiplied.data(), n);
    EXPECT_EQ(c.to_host()[0], 48);
    EXPECT_EQ(c.to_host()[1], 24);
    EXPECT_EQ(solved.to_host(), std::vector(n, 0.0));
    EXPECT_EQ(multiplied.to_host(), std::vector(n, 0.0));
  }
}

TEST(level3, stays_within_its_workspace_and_can_be_captured) {
  chooser choose(3);
  const triangular_matrix_case given(data_type::c32, choose, 37, 21);
  const blas::trmm_plan plan({data_type::c32, given.stands, given.uplo, given.transpose, given.diag, given.m, given.n,
                              given.a.ld(), given.b.ld(), given.b.ld()});
  const auto workspace = guarded_array::poisoned(data_type::f32, static_cast<index>(plan.workspace_bytes() / 4));
  const stream work;
  const context on(work, {static_cast<std::byte*>(workspace.data()), plan.workspace_bytes()});
  raw_graph(work, [&] { plan.run(on, 1, given.a.in(), given.b.in(), given.b.out()); }).replay(work);
  EXPECT_TRUE(
      given.b.is(given.stands == side::left ? given.applied * given.b.values() : given.b.values() * given.applied));
  EXPECT_FALSE(std::isnan(workspace.read()[0]));
}

TEST(level3, refuses_bad_arguments) {
  const buffer<std::complex<double>> z(16);
  auto* p = z.data();
  EXPECT_TRUE(is_refused([&] { blas::herk({}, fill::upper, op::transpose, 2, 2, 1, p, 2, 0, p, 2); },
                         {"herk: transpose = transpose", "use none or conjugate_transpose"}));
  EXPECT_TRUE(
      is_refused([&] { blas::her2k({}, fill::upper, op::none, 2, 2, 1, p, 2, p, 2, std::complex(0.0, 1.0), p, 2); },
                 {"her2k: beta", "must be real"}));
  EXPECT_TRUE(is_refused([&] { blas::symm({}, side::right, fill::upper, 2, 3, 1, p, 2, p, 2, 0, p, 2); },
                         {"symm: lda = 2", "at least 3"}));
  EXPECT_TRUE(is_refused([&] { blas::trsm({}, side{143}, fill::upper, op::none, diagonal::unit, 2, 2, 1, p, 2, p, 2); },
                         {"trsm: side = 143", "left or right"}));
  EXPECT_TRUE(is_refused([&] { blas::geam({}, op::transpose, op::none, 2, 2, 1, p, 2, 0, nullptr, 2, p, 2); },
                         {"geam: c = ", "overlaps a = "}));
  EXPECT_TRUE(
      is_unsupported([] { blas::trsm_plan({.type = data_type::f16}); }, {"type = f16", "f32, f64, c32 or c64"}));
}

}  // namespace
}  // namespace gantry::test
