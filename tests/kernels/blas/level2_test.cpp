// Netlib's testers stop at size 9. These cross each strip, tile and panel.
#include "kernels/core/types.hpp"
#include "tests/kernels/blas/stored_operand.hpp"

namespace gantry::test {
namespace {

using blas::diagonal, blas::fill, blas::op, blas::storage;

/// y = alpha A x + beta y, where `run(alpha, x, incx, beta, y, incy)` has the matrix.
template <class Run>
void expect_product(data_type type, chooser& choose, const matrix& a, Run run) {
  const auto alpha = choose.alpha(type), beta = choose.beta(type);
  const stored_operand x(type, arrangement::vector(a.columns, choose.increment()), 2);
  const stored_operand y(type, arrangement::vector(a.rows, choose.increment()), 3, old_output(beta));
  run(alpha, x.in(), x.ld(), beta, y.out(), y.ld());
  EXPECT_TRUE(y.is(alpha * (a * x.values()) + beta * y.values()));
}

TEST(level2, gemv) {
  for_seeded_cases(6, [](data_type type, chooser& choose) {
    const auto [m, n] =
        choose.among({std::pair{choose.size(300, 1500), choose.size(300, 700)}, {5, 9001}, {20'001, 3}});
    const op transpose = choose.op();
    const stored_operand a(type, arrangement::full(m, n, choose.flag() ? 1 : 4 - m % 4), 1);
    expect_product(type, choose, a.values().after(transpose), [&](auto alpha, auto... vectors) {
      blas::gemv({}, transpose, m, n, alpha, a.in(), a.ld(), vectors...);
    });
  });
}

TEST(level2, gbmv) {
  for_seeded_cases(6, [](data_type type, chooser& choose) {
    const index m = choose.size(300, 700), n = choose.size(300, 700);
    const index kl = choose.among({0, 1, 17, 200}), ku = choose.among({0, 2, 150, 800});
    const op transpose = choose.op();
    const stored_operand a(type, arrangement::band(m, n, kl, ku), 1);
    expect_product(type, choose, a.values().after(transpose), [&](auto alpha, auto... vectors) {
      blas::gbmv({}, transpose, m, n, kl, ku, alpha, a.in(), a.ld(), vectors...);
    });
  });
}

/// The larger ones are read once, square by square.
TEST(level2, symmetric_and_hermitian_products) {
  for_seeded_cases(capabilities().is_emulated ? 9 : 4, [](data_type type, chooser& choose) {
    const index n = choose.flag() ? choose.size(250, 900)
                                  : (capabilities().is_emulated ? 256 : 1920) + choose.size(140, 140),
                k = choose.among({0, 3, 140, 400});
    const fill uplo = choose.uplo();
    const storage kept = choose.storage();
    const bool is_hermitian = choose.flag();
    const stored_operand a(type, arrangement::triangle(kept, uplo, n, k), 1,
                           is_hermitian ? contents::real_diagonal : contents::random);
    expect_product(type, choose, a.values().mirrored(uplo, is_hermitian), [&](auto alpha, auto... vectors) {
      if (kept == storage::full)
        (is_hermitian ? blas::hemv : blas::symv)({}, uplo, n, alpha, a.in(), a.ld(), vectors...);
      if (kept == storage::banded)
        (is_hermitian ? blas::hbmv : blas::sbmv)({}, uplo, n, k, alpha, a.in(), a.ld(), vectors...);
      if (kept == storage::packed) (is_hermitian ? blas::hpmv : blas::spmv)({}, uplo, n, alpha, a.in(), vectors...);
    });
  });
}

struct triangular_case {
  blas::triangular_vector_attributes shape;
  stored_operand a, x;
  matrix applied = a.values().with(shape.diag).after(shape.transpose);

  triangular_case(data_type type, chooser& choose, index n)
      : shape{type,
              choose.uplo(),
              choose.op(),
              choose.diag(),
              n,
              0,
              choose.increment(),
              choose.storage(),
              choose.among({0, 1, 31, 129, 300})},
        a(type, arrangement::triangle(shape.storage, shape.uplo, n, shape.k), 1,
          shape.diag == diagonal::unit ? contents::unit_diagonal : contents::regular),
        x(type, arrangement::vector(n, shape.incx), 2) {
    shape.lda = a.ld();
  }

  [[nodiscard]] matrix solution() const {
    return solution_of(applied, (shape.uplo == fill::upper) == (shape.transpose == op::none), x.values());
  }
};

TEST(level2, triangular_products) {
  for_seeded_cases(9, [](data_type type, chooser& choose) {
    const triangular_case given(type, choose, choose.size(330, 900));
    blas::trmv_plan(given.shape).run({}, given.a.in(), given.x.out());
    EXPECT_TRUE(given.x.is(given.applied * given.x.values()));
  });
}

TEST(level2, triangular_solutions) {
  for_seeded_cases(12, [](data_type type, chooser& choose) {
    const triangular_case given(type, choose, choose.size(420, 1100));
    blas::trsv_plan(given.shape).run({}, given.a.in(), given.x.out());
    EXPECT_TRUE(given.x.is(given.solution()));
  });
}

TEST(trsv, is_one_cooperative_launch) {
  const auto launches = blas::trsv_plan({.type = data_type::f32, .n = 1000, .lda = 1000}).launches();
  ASSERT_EQ(launches.size(), 1u);
  EXPECT_NE(launches[0].find("cooperative"), nullptr);
}

TEST(trsv, gives_the_same_under_capture) {
  chooser choose(1);
  const triangular_case given(data_type::f64, choose, 300);
  const stream work;
  const blas::trsv_plan plan(given.shape);
  raw_graph(work, [&] { plan.run(work, given.a.in(), given.x.out()); }).replay(work);
  EXPECT_TRUE(given.x.is(given.solution()));
}

TEST(trsv, takes_more_panels_than_blocks) {
  const index n = capabilities().is_emulated ? 5000 : 70'000, k = 150;  // x[i] = 1 + x[i - k]
  std::vector<float> band(n * (k + 1));
  std::vector<float> expected(n);
  for (index i = 0; i < n; ++i) band[i * (k + 1) + k] = -1, expected[i] = 1 + (i < k ? 0 : expected[i - k]);
  const buffer a(band), x(std::vector(n, 1.0f));
  blas::tbsv({}, fill::lower, op::none, diagonal::unit, n, k, a.data(), k + 1, x.data(), 1);
  EXPECT_EQ(x.to_host(), expected);
}

TEST(level2, general_rank_updates) {
  for_seeded_cases(4, [](data_type type, chooser& choose) {
    const index m = choose.size(200, 700), n = choose.size(100, 700);
    const auto alpha = choose.alpha(type);
    const bool conjugates = choose.flag();
    const stored_operand a(type, arrangement::full(m, n), 1), x(type, arrangement::vector(m, choose.increment()), 2),
        y(type, arrangement::vector(n, choose.increment()), 3);
    (conjugates ? blas::gerc : blas::ger)({}, m, n, alpha, x.in(), x.ld(), y.in(), y.ld(), a.out(), a.ld());
    EXPECT_TRUE(a.is(a.values() +
                     alpha * (x.values() * y.values().after(conjugates ? op::conjugate_transpose : op::transpose))));
  });
}

TEST(level2, triangular_rank_updates) {
  for_seeded_cases(10, [](data_type type, chooser& choose) {
    const index n = choose.size(150, 600);
    const fill uplo = choose.uplo();
    const bool is_hermitian = choose.flag(), is_packed = choose.flag(), has_y = choose.flag();
    const auto alpha = choose.alpha(is_hermitian && !has_y ? data_type::f32 : type);
    const stored_operand a(type, arrangement::triangle(is_packed ? storage::packed : storage::full, uplo, n), 1,
                           is_hermitian ? contents::real_diagonal : contents::random);
    const stored_operand x(type, arrangement::vector(n, choose.increment()), 2),
        y(type, arrangement::vector(n, choose.increment()), 3);
    if (has_y && is_packed)
      (is_hermitian ? blas::hpr2 : blas::spr2)({}, uplo, n, alpha, x.in(), x.ld(), y.in(), y.ld(), a.out());
    if (has_y && !is_packed)
      (is_hermitian ? blas::her2 : blas::syr2)({}, uplo, n, alpha, x.in(), x.ld(), y.in(), y.ld(), a.out(), a.ld());
    if (!has_y && is_packed) (is_hermitian ? blas::hpr : blas::spr)({}, uplo, n, alpha, x.in(), x.ld(), a.out());
    if (!has_y && !is_packed)
      (is_hermitian ? blas::her : blas::syr)({}, uplo, n, alpha, x.in(), x.ld(), a.out(), a.ld());

    const op turn = is_hermitian ? op::conjugate_transpose : op::transpose;
    const matrix term = alpha * (x.values() * (has_y ? y : x).values().after(turn));
    const matrix sum = a.values().mirrored(uplo, is_hermitian) + (has_y ? term + term.after(turn) : term);
    EXPECT_TRUE(a.is({n, n, [&](index i, index j) { return sum(i, j).real(is_hermitian && i == j); }}));
  });
}

TEST(level2, follows_netlib_on_zero_scalars) {
  const buffer values(std::vector{nan, 0.0, 2.0});
  const double* poison = values.data();
  const auto zero = blas::scalar::on_device(poison + 1), two = blas::scalar::on_device(poison + 2);
  const buffer y(std::vector{3.0});
  blas::symv({}, fill::lower, 1, zero, poison, 1, poison, 1, two, y.data(), 1);
  blas::gbmv({}, op::none, 1, 1, 0, 0, 0, nullptr, 1, nullptr, 1, two, y.data(), 1);
  blas::gbmv({}, op::none, 1, 0, 0, 0, 1, nullptr, 1, nullptr, 1, two, y.data(), 1);
  blas::ger({}, 1, 1, zero, poison, 1, poison, 1, y.data(), 1);
  blas::trsv({}, fill::lower, op::none, diagonal::unit, 0, nullptr, 1, nullptr, 1);
  EXPECT_EQ(y.to_host()[0], 12);
}

TEST(level2, refuses_bad_arguments) {
  const buffer<std::complex<float>> z(16);
  auto* p = z.data();
  EXPECT_TRUE(is_refused([&] { blas::hemv({}, fill{123}, 2, 1, p, 2, p, 1, 0, p, 1); },
                         {"hemv: uplo = 123", "upper or lower"}));
  EXPECT_TRUE(is_refused([&] { blas::gbmv({}, op::none, 2, 2, 1, 1, 1, p, 2, p, 1, 0, p, 1); },
                         {"gbmv: lda = 2", "at least 3"}));
  EXPECT_TRUE(
      is_refused([&] { blas::tbsv({}, fill::upper, op::none, diagonal::unit, 2, -1, p, 2, p, 1); }, {"tbsv: k = -1"}));
  EXPECT_TRUE(is_refused([&] { blas::tpmv({}, fill::upper, op::none, diagonal::unit, index{1} << 40, p, p, 1); },
                         {"tpmv: n = ", "limit"}));
  EXPECT_TRUE(is_refused([&] { blas::her({}, fill::upper, 2, std::complex(1.0, 1.0), p, 1, p, 2); },
                         {"her: alpha", "must be real"}));
  EXPECT_TRUE(
      is_refused([&] { blas::trmv({{}, buffer<std::byte>(8)}, fill::upper, op::none, diagonal::unit, 2, p, 2, p, 1); },
                 {"trmv: the workspace has 8 bytes", "needs 16"}));
}

}  // namespace
}  // namespace gantry::test
