#include <gantry/blas.hpp>

#include <numeric>

#include "tests/kernels/extremes/cases.hpp"

namespace gantry::test {
namespace {

using blas::diagonal, blas::fill, blas::op, blas::side;

template <class T>
std::vector<T> lower_triangle(std::int64_t n, T on_diagonal, T below) {
  std::vector<T> a(n * n, T(nan));
  for (std::int64_t j = 0; j < n; ++j) {
    for (std::int64_t i = j; i < n; ++i) a[i + j * n] = i == j ? on_diagonal : below;
  }
  return a;
}

/// Of x in a x = b, by trsv and by trsm on either side, for a diagonal matrix of 3 rows and of several panels.
template <class T>
void expect_quotient(T a, T b, T x) {
  for (const std::int64_t n : {3, 150}) {
    const buffer matrix(lower_triangle<T>(n, a, 0));
    const buffer by_vector(std::vector(n, b)), from_left(std::vector(n, b)), from_right(std::vector(n, b));
    blas::trsv({}, fill::lower, op::none, diagonal::non_unit, n, matrix.data(), n, by_vector.data(), 1);
    blas::trsm({}, side::left, fill::lower, op::none, diagonal::non_unit, n, 1, 1, matrix.data(), n, from_left.data(),
               n);
    blas::trsm({}, side::right, fill::lower, op::none, diagonal::non_unit, 1, n, 1, matrix.data(), n, from_right.data(),
               1);
    for (const auto* solved : {&by_vector, &from_left, &from_right})
      EXPECT_EQ(solved->to_host(), std::vector(n, x)) << a;
  }
}

TEST(extreme_blas, solves_as_division_does) {
  for (const float a : {1e-40f, 3e38f, 41.0f, 49.0f}) expect_quotient(a, a, 1.0f);
  for (const double a : {1e-310, 1.7e308, 49.0}) expect_quotient(a, a, 1.0);
  expect_quotient(7.0f, 1e-3f, 1e-3f / 7);
  expect_quotient(49.0, 5.0, 5.0 / 49);
  expect_quotient<std::complex<float>>({0x3p-140f, 0x4p-140f}, {0x3p-139f, 0x4p-139f}, 2);
  expect_quotient<std::complex<float>>({3e38f, 3e38f}, {3e38f, -3e38f}, {0, -1});
  expect_quotient<std::complex<double>>(49, {49, 98}, {1, 2});
}

TEST(extreme_blas, takes_nothing_from_the_zero_half) {
  for (const std::int64_t n : {2, 70}) {
    const buffer a(lower_triangle<float>(n, 1, 1));
    std::vector<float> b(n, 1), expected(n);
    std::iota(expected.begin(), expected.end(), 1);
    b.back() = expected.back() = infinity;
    const buffer from_left(b), from_right(b);
    blas::trmm({}, side::left, fill::lower, op::none, diagonal::non_unit, n, 1, 1, a.data(), n, from_left.data(), n,
               from_left.data(), n);
    blas::trmm({}, side::right, fill::lower, op::transpose, diagonal::unit, 1, n, 1, a.data(), n, from_right.data(), 1,
               from_right.data(), 1);
    EXPECT_EQ(from_left.to_host(), expected);
    EXPECT_EQ(from_right.to_host(), expected);
  }
}

TEST(extreme_blas, takes_nothing_from_outside_a_band) {
  std::vector<float> b(300, 4), expected(300, 2);
  b[120] = expected[120] = infinity;
  const buffer a(std::vector<float>(300, 2)), x(b);
  blas::tbsv({}, fill::lower, op::none, diagonal::non_unit, 300, 0, a.data(), 1, x.data(), 1);
  EXPECT_EQ(x.to_host(), expected);
}

TEST(extreme_blas, mirrors_an_infinity_without_a_nan) {
  const std::int64_t n = 2100;
  std::vector<float> x(n, 1);
  x[70] = infinity;
  const buffer<float> y(n);
  blas::symv({}, fill::lower, n, 1, buffer(lower_triangle<float>(n, 1, 1)).data(), n, buffer(x).data(), 1, 0, y.data(),
             1);
  EXPECT_EQ(y.to_host(), std::vector<float>(n, infinity));
}

TEST(extreme_blas, keeps_its_digits_over_long_sums) {
  const std::int64_t n = 1 << 23;
  const buffer tenths(std::vector(n, 0.1f)), ones(std::vector(n, 1.0f));
  const guarded_tensor result = floats({1});
  float* const to = floats_of(result);
  const auto is_their_sum = [&] { return repeats(result, {0.1 * n}, 5e-6); };
  blas::gemv({}, op::none, 1, n, 1, tenths.data(), 1, ones.data(), 1, 0, to, 1);
  EXPECT_TRUE(is_their_sum());
  blas::gemv({}, op::transpose, n, 1, 1, tenths.data(), n, ones.data(), 1, 0, to, 1);
  EXPECT_TRUE(is_their_sum());
  blas::gbmv({}, op::transpose, n, 1, n - 1, 0, 1, tenths.data(), n, ones.data(), 1, 0, to, 1);
  EXPECT_TRUE(is_their_sum());
  blas::dot({}, n, tenths.data(), 1, ones.data(), 1, to);
  EXPECT_TRUE(is_their_sum());
  blas::asum({}, n, tenths.data(), 1, to);
  EXPECT_TRUE(is_their_sum());
  blas::nrm2({}, n, tenths.data(), 1, to);
  EXPECT_TRUE(repeats(result, {0.1 * std::sqrt(n)}, 5e-6));
}

TEST(extreme_blas, writes_one_triangle_after_a_long_sum) {
  using c32 = std::complex<float>;
  const std::int64_t k = 70'000;
  const buffer c(std::vector<c32>(4, {1, 1}));
  blas::herk({}, fill::upper, op::none, 2, k, 2, buffer(std::vector<c32>(2 * k, {1, 2})).data(), 2, 3, c.data(), 2);
  EXPECT_EQ(c.to_host(), (std::vector<c32>{10 * k + 3, {1, 1}, {10 * k + 3, 3}, 10 * k + 3}));
}

TEST(extreme_blas, sums_a_long_k_behind_arrays_of_pointers) {
  const std::int64_t k = 70'000;
  const buffer ones(std::vector(k, 1.0f)), twos(std::vector(k, 2.0f)), c(std::vector{1.0f, 1.0f});
  const buffer factors(std::vector<const float*>{ones.data(), twos.data()});
  const buffer outputs(std::vector{c.data() + 1, c.data()});
  blas::gemm_batched({}, op::transpose, op::none, 1, 1, k, 1, factors.data(), k, factors.data(), k, 1, outputs.data(),
                     1, 2);
  EXPECT_EQ(c.to_host(), (std::vector<float>{4 * k + 1, k + 1}));
}

TEST(extreme_blas, never_wraps_an_integer_around) {
  const buffer a(std::vector<std::int8_t>{100, -100});
  const buffer<std::int32_t> c(2);
  blas::gemm({}, op::none, op::none, 2, 1, 1, 1'000'000, a.data(), 2, a.data(), 1, 0, c.data(), 2);
  EXPECT_EQ(c.to_host(), (std::vector{INT32_MAX, INT32_MIN}));
  EXPECT_TRUE(is_refused(
      [&] { blas::gemm({}, op::none, op::none, 1, 1, 131'072, 1, a.data(), 1, a.data(), 131'072, 0, c.data(), 1); },
      {"k = 131072", "s32"}));
}

/// compute-sanitizer's memcheck is what would see a read past their ends.
TEST(extreme_blas, reads_operands_that_end_within_a_pack) {
  const buffer a(std::vector(25, gantry::bf16(1.0f))), b(std::vector(25, gantry::bf16(2.0f)));
  const buffer<float> c(4), across(81);
  blas::gemm({}, op::transpose, op::none, 2, 2, 9, 1, a.data(), 16, b.data(), 16, 0, c.data(), 2);
  EXPECT_EQ(c.to_host(), std::vector<float>(4, 18));
  blas::gemm({}, op::none, op::transpose, 9, 9, 2, 1, a.data(), 16, b.data(), 16, 0, across.data(), 9);
  EXPECT_EQ(across.to_host(), std::vector<float>(81, 4));
}

}  // namespace
}  // namespace gantry::test
