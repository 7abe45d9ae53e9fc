// Factors are multiplied back in long doubles, and solutions are held to their residuals, as LAPACK's own tests do.
#include "kernels/core/types.hpp"
#include "tests/kernels/blas/stored_operand.hpp"

namespace gantry::test {
namespace {

/// Each element may be off by a few roundings of the largest terms that went into either side.
testing::AssertionResult agree(data_type type, const matrix& got, const matrix& wanted) {
  long double size = 0;
  for (const matrix* each : {&got, &wanted}) {
    for (const tracked& element : each->elements) size = std::max(size, element.size);
  }
  const long double slack = size * (detail::real_type_of(type) == data_type::f64 ? 0x1p-53 : 0x1p-24) *
                            (16 + 2 * std::sqrt(got.rows + got.columns));
  for (std::size_t i = 0; i < got.elements.size(); ++i) {
    if (std::abs(got.elements[i].value - wanted.elements.at(i).value) <= slack) continue;
    return testing::AssertionFailure() << "element " << i << " is " << got.elements[i].value << ", not "
                                       << wanted.elements[i].value;
  }
  return testing::AssertionSuccess();
}

matrix identity_of(index n) {
  return {n, n, [](index i, index j) { return tracked{i == j ? 1 : 0}; }};
}

matrix top_of(const matrix& a, index rows) {
  return {rows, a.columns, [&](index i, index j) { return a(i, j); }};
}

matrix upper_part(const matrix& a) {
  return {a.rows, a.columns, [&](index i, index j) { return i <= j ? a(i, j) : tracked{}; }};
}

matrix unit_lower_part(const matrix& a) {
  return {a.rows, a.columns, [&](index i, index j) { return i > j ? a(i, j) : tracked{i == j ? 1 : 0}; }};
}

matrix with_swaps(matrix a, std::span<const int> pivots) {
  for (index j = 0; j < a.columns; ++j) {
    for (std::size_t i = 0; i < pivots.size(); ++i)
      std::swap(a.elements[j * a.rows + i], a.elements.at(j * a.rows + pivots[i] - 1));
  }
  return a;
}

/// P A = L U, tried on a few vectors, with no multiplier above what pivoting allows.
void expect_lu(data_type type, const matrix& a, const matrix& factors, std::span<const int> pivots) {
  const matrix probes(a.rows, 3, [](index i, index j) { return tracked{std::sin(i * (j + 1.0L) + 1)}; }),
      lower = unit_lower_part(factors);
  EXPECT_TRUE(agree(type, lower * (upper_part(factors) * probes), with_swaps(a, pivots) * probes));
  const auto largest = std::ranges::max(lower.elements, {}, &tracked::size).size;
  EXPECT_LE(largest, detail::is_complex(type) ? 2 : 1);
}

TEST(lu, factors_solves_and_inverts) {
  for_seeded_cases(5, [](data_type type, chooser& choose) {
    const index n = 2 + choose.size(70, 200), sides = 1 + choose.size(9, 40), count = choose.among({1, 3});
    const bool is_listed = choose.flag();
    const blas::op transpose = choose.op();
    const batched_operand a(type, arrangement::full(n, n), count, 1),
        b(type, arrangement::full(n, sides + 1, 2), count, 2),
        c(type, arrangement::full(n, n), count, 3, contents::poison);
    const buffer pivots(std::vector((n + 1) * count, -7)), info(std::vector(2 * count, -7));
    const blas::batch on = blas::in_batches({}, count);
    const auto strided_pivots = blas::strided(pivots.data(), n + 1);
    blas::getrf(on, n, a.given(is_listed), a.ld(), strided_pivots, info.data());
    blas::getrs(on, transpose, n, sides + 1, a.given(is_listed), a.ld(), strided_pivots, b.given(is_listed), b.ld());
    blas::getri(on, n, a.given(is_listed), a.ld(), strided_pivots, c.given(is_listed), c.ld(), info.data() + count);

    EXPECT_EQ(info.to_host(), std::vector(2 * count, 0));
    const std::vector<int> swaps = pivots.to_host();
    for (index batch = 0; batch < count; ++batch) {
      const index own = is_listed ? count - 1 - batch : batch;
      EXPECT_EQ(swaps[own * (n + 1) + n], -7);
      expect_lu(type, a[batch], a.read(batch), std::span(swaps).subspan(own * (n + 1), n));
      EXPECT_TRUE(agree(type, a[batch].after(transpose) * b.read(batch), b[batch]));
      EXPECT_TRUE(agree(type, a[batch] * c.read(batch), identity_of(n)));
    }
  });
}

TEST(lu, of_many_matrices_that_share_a_warp) {
  constexpr index count = 19;
  for (const index n : {2, 8, 9, 16, 17, 32}) {
    const batched_operand a(data_type::f64, arrangement::full(n, n), count, 1);
    const buffer pivots(std::vector(n * count, -7)), info(std::vector(count, -7));
    blas::getrf(blas::in_batches({}, count), n, a.given(false), a.ld(), blas::strided(pivots.data(), n), info.data());
    const std::vector<int> swaps = pivots.to_host();
    for (index batch = 0; batch < count; ++batch)
      expect_lu(data_type::f64, a[batch], a.read(batch), std::span(swaps).subspan(batch * n, n));
    EXPECT_EQ(info.to_host(), std::vector(count, 0));
  }
}

TEST(lu, of_more_rows_than_a_block_has_threads) {
  const index n = capabilities().is_emulated ? 520 : 2100;
  for (const data_type type : {data_type::f32, data_type::c64}) {
    const stored_operand a(type, arrangement::full(n, n), 1);
    const buffer pivots(std::vector(n, -7)), info(std::vector{-7});
    blas::getrf({}, n, a.out(), a.ld(), pivots.data(), info.data());
    expect_lu(type, a.values(), a.read(), pivots.to_host());
    EXPECT_EQ(info.to_host()[0], 0);
    if (capabilities().is_emulated) break;
  }
}

TEST(lu, takes_the_first_of_equal_pivots_and_goes_on_past_a_zero) {
  const buffer a(std::vector<double>{1, -2, 2, 2, -4, 4, 1, 0, 3});
  const buffer pivots(std::vector(3, -7)), info(std::vector{-7});
  blas::getrf({}, 3, a.data(), 3, pivots.data(), info.data());
  EXPECT_EQ(a.to_host(), (std::vector<double>{-2, -0.5, -1, -4, 0, 0, 0, 1, 3}));
  EXPECT_EQ(pivots.to_host(), (std::vector{2, 2, 3}));
  EXPECT_EQ(info.to_host()[0], 2);
}

TEST(lu, without_pivots_swaps_nothing) {
  const stored_operand a(data_type::c32, arrangement::full(75, 75), 1, contents::regular),
      b(data_type::c32, arrangement::full(75, 2), 2);
  const buffer info(std::vector{-7});
  blas::getrf({}, 75, a.out(), a.ld(), nullptr, info.data());
  blas::getrs({}, blas::op::none, 75, 2, a.in(), a.ld(), nullptr, b.out(), b.ld());
  EXPECT_TRUE(agree(data_type::c32, unit_lower_part(a.read()) * upper_part(a.read()), a.values()));
  EXPECT_TRUE(agree(data_type::c32, a.values() * b.read(), b.values()));
}

TEST(lu, takes_a_wild_pivot_for_no_swap) {
  const buffer a(std::vector<float>{1, 0, 0, 2}), b(std::vector<float>{3, 4});
  const buffer pivots(std::vector{1 << 30, -5});
  blas::getrs({}, blas::op::none, 2, 1, a.data(), 2, pivots.data(), b.data(), 2);
  EXPECT_EQ(b.to_host(), (std::vector<float>{3, 2}));
}

TEST(trtri, inverts_one_triangle) {
  for_seeded_cases(2, [](data_type type, chooser& choose) {
    const index n = 1 + choose.size(140, 300);
    const auto [uplo, diag] = std::pair{choose.uplo(), choose.diag()};
    const stored_operand a(type, arrangement::triangle(blas::storage::full, uplo, n), 1,
                           diag == blas::diagonal::unit ? contents::unit_diagonal : contents::regular);
    const stored_operand c(type, arrangement::full(n, n), 2, contents::poison);
    blas::trtri({}, uplo, diag, n, a.in(), a.ld(), c.out(), c.ld());
    EXPECT_TRUE(agree(type, c.read(), solution_of(a.values().with(diag), uplo == blas::fill::upper, identity_of(n))));
  });
}

/// Q R, from what geqrf left.
matrix multiplied_back(const matrix& factors, const matrix& tau) {
  matrix product = upper_part(factors);
  const matrix vectors = unit_lower_part(factors);
  for (index k = tau.rows - 1; k >= 0; --k) {
    for (index j = 0; j < product.columns; ++j) {
      number share = 0;
      for (index i = k; i < product.rows; ++i) share += std::conj(vectors(i, k).value) * product(i, j).value;
      for (index i = k; i < product.rows; ++i)
        product.elements[j * product.rows + i].value -= tau(k).value * share * vectors(i, k).value;
    }
  }
  return product;
}

TEST(geqrf, leaves_reflections_and_a_real_diagonal) {
  for_seeded_cases(3, [](data_type type, chooser& choose) {
    const index m = 1 + choose.size(150, 2500), n = 2 + choose.size(20, 40), rank = std::min(m, n);
    const bool is_listed = choose.flag();
    const batched_operand a(type, arrangement::full(m, n), 2, 1),
        tau(type, arrangement::vector(rank, 1), 2, 2, contents::poison);
    blas::geqrf(blas::in_batches({}, 2), m, n, a.given(is_listed), a.ld(), tau.given(is_listed));
    for (index batch = 0; batch < 2; ++batch) {
      const matrix factors = a.read(batch);
      EXPECT_TRUE(agree(type, multiplied_back(factors, tau.read(batch)), a[batch]));
      for (index i = 0; i < rank; ++i) EXPECT_EQ(factors(i, i).value.imag(), 0);
    }
  });
}

TEST(geqrf, neither_overflows_nor_underflows) {
  for (const float scale : {0x1p120f, 0x1p-140f}) {
    const buffer a(std::vector{3 * scale, 4 * scale}), tau(std::vector{0.0f});
    blas::geqrf({}, 2, 1, a.data(), 2, tau.data());
    EXPECT_EQ(a.to_host(), (std::vector{-5 * scale, 0.5f}));
    EXPECT_FLOAT_EQ(tau.to_host()[0], 1.6f);
  }
}

TEST(gels, gives_the_least_squares_or_the_least_norm) {
  for_seeded_cases(6, [](data_type type, chooser& choose) {
    const index rank = 2 + choose.size(12, 60), rows = 2 * rank + choose.size(30, 300);
    const bool is_wide = choose.flag(), is_listed = choose.flag();
    const blas::op transpose = choose.among({blas::op::none, blas::op::conjugate_transpose});
    const index m = is_wide ? rank : rows, n = is_wide ? rows : rank;
    const batched_operand a(type, arrangement::full(m, n), 2, 1), b(type, arrangement::full(rows, 2), 2, 2);
    const buffer info(std::vector(2, -7));
    blas::gels(blas::in_batches({}, 2), transpose, m, n, 2, a.given(is_listed), a.ld(), b.given(is_listed), b.ld(),
               info.data());
    EXPECT_EQ(info.to_host(), std::vector(2, 0));

    for (index batch = 0; batch < 2; ++batch) {
      const matrix system = a[batch].after(transpose), adjoint = system.after(blas::op::conjugate_transpose);
      const matrix x = top_of(b.read(batch), system.columns), sides = top_of(b[batch], system.rows);
      if (system.rows > system.columns) {
        EXPECT_TRUE(agree(type, adjoint * (system * x), adjoint * sides));
        continue;
      }
      // The least X is the one that lies in the span of the rows, which Gram and Schmidt take out of it.
      EXPECT_TRUE(agree(type, system * x, sides));
      std::vector<matrix> basis;
      const auto without_span = [&](matrix vectors) {
        for (const matrix& unit : basis)
          vectors = vectors + -1.0L * (unit * (unit.after(blas::op::conjugate_transpose) * vectors));
        return matrix(vectors.rows, vectors.columns, [&](index i, index j) { return tracked{vectors(i, j).value}; });
      };
      for (index k = 0; k < rank; ++k) {
        const matrix rest = without_span({rows, 1, [&](index i, index) { return adjoint(i, k); }});
        basis.push_back(1.0L / std::sqrt((rest.after(blas::op::conjugate_transpose) * rest)(0).value) * rest);
      }
      EXPECT_TRUE(agree(type, x + -1.0L * without_span(x), x));
    }
  });
}

TEST(gels, reports_a_matrix_that_lacks_rank_and_clears_an_empty_system) {
  const buffer a(std::vector<float>{3, 4, 0, 0, 0, 0}), b(std::vector<float>{1, 2, 3});
  const buffer info(std::vector{-7, -7});
  blas::gels({}, blas::op::none, 3, 2, 1, a.data(), 3, b.data(), 3, info.data());
  blas::gels({}, blas::op::none, 0, 3, 1, nullptr, 1, b.data(), 3, info.data() + 1);
  EXPECT_EQ(info.to_host(), (std::vector{2, 0}));
  EXPECT_EQ(b.to_host(), std::vector<float>(3, 0));
}

TEST(solvers, refuse_bad_arguments_by_name) {
  const buffer a(std::vector<float>(16, 1));
  const buffer pivots(std::vector(9, -7));
  int* const info = pivots.data() + 8;
  EXPECT_TRUE(is_refused([&] { blas::getrf({}, 3, a.data(), 2, pivots.data(), info); }, {"getrf: lda = 2"}));
  EXPECT_TRUE(is_refused([&] { blas::getrf({}, 3, a.data(), 3, pivots.data(), nullptr); }, {"getrf: info", "null"}));
  EXPECT_TRUE(is_refused([&] { blas::getrf({}, 3, a.data(), 3, a.data() + 12, info); }, {"getrf: pivots", "s32"}));
  EXPECT_TRUE(is_refused(
      [&] { blas::getrf(blas::in_batches({}, 2), 2, blas::strided(a.data(), 4), 2, pivots.data(), info - 2); },
      {"stride_pivots = 0"}));
  EXPECT_TRUE(
      is_refused([&] { blas::getri({}, 3, a.data(), 3, nullptr, a.data(), 3, info); }, {"getri: ", "overlaps"}));
  EXPECT_TRUE(is_refused([&] { blas::gels({}, blas::op::none, 2, 3, 1, a.data(), 2, a.data() + 8, 2, info); },
                         {"gels: ldb = 2"}));
  EXPECT_EQ(a.to_host(), std::vector<float>(16, 1));
  EXPECT_EQ(pivots.to_host(), std::vector(9, -7));
}

}  // namespace
}  // namespace gantry::test
