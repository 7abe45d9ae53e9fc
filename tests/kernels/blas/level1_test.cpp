#include "kernels/core/types.hpp"
#include "tests/kernels/blas/stored_operand.hpp"

namespace gantry::test {
namespace {

using c32 = std::complex<float>;

/// Dense and aligned, dense and not, or with any increments.
struct vector_pair {
  index n, incx, incy;
  stored_operand x, y;
  matrix old_x = x.values(), old_y = y.values();

  vector_pair(data_type type, chooser& choose, int form)
      : n(choose.size(5000, 70'000)),
        incx(form < 2 ? 1 : choose.increment()),
        incy(form < 2 ? 1 : choose.increment()),
        x(type, arrangement::vector(n, incx), 1, contents::random, form),
        y(type, arrangement::vector(n, incy), 2) {}
};

void for_seeded_pairs(const std::function<void(data_type, const vector_pair&, chooser&)>& check) {
  for (const data_type type : detail::vector_types) {
    for (int form = 0; form < 4; ++form) {
      SCOPED_TRACE(testing::Message() << name_of(type) << ", form " << form);
      chooser choose(static_cast<unsigned>(type) * 4 + form);
      check(type, vector_pair(type, choose, form), choose);
    }
  }
}

TEST(level1, updates_vectors) {
  for_seeded_pairs([](data_type type, const vector_pair& v, chooser& choose) {
    const auto alpha = choose.alpha(type);
    blas::axpy({}, v.n, alpha, v.x.in(), v.incx, v.y.out(), v.incy);
    blas::scal({}, v.n, alpha, v.x.out(), std::abs(v.incx));
    EXPECT_TRUE(v.y.is(alpha * v.old_x + v.old_y));
    EXPECT_TRUE(v.x.is(alpha * v.old_x));
  });
}

TEST(level1, moves_vectors) {
  for_seeded_pairs([](data_type, const vector_pair& v, chooser&) {
    blas::swap({}, v.n, v.x.out(), v.incx, v.y.out(), v.incy);
    EXPECT_TRUE(v.x.is(v.old_y));
    EXPECT_TRUE(v.y.is(v.old_x));
    blas::copy({}, v.n, v.x.in(), v.incx, v.y.out(), v.incy);
    EXPECT_TRUE(v.y.is(v.old_y));
  });
}

TEST(level1, rotates_vectors) {
  for_seeded_pairs([](data_type type, const vector_pair& v, chooser& choose) {
    const auto s = choose.alpha(type);
    blas::rot({}, v.n, v.x.out(), v.incx, v.y.out(), v.incy, 0.5, s);
    EXPECT_TRUE(v.x.is(0.5 * v.old_x + s * v.old_y));
    EXPECT_TRUE(v.y.is(0.5 * v.old_y + -std::conj(s) * v.old_x));
  });
}

TEST(level1, reduces_vectors) {
  for_seeded_pairs([](data_type type, const vector_pair& v, chooser&) {
    const auto expect = [](data_type of, const matrix& wanted, const auto& run) {
      const stored_operand result(of, arrangement::vector(1, 1), 0, contents::poison);
      run(result.out());
      EXPECT_TRUE(result.is(wanted));
    };
    const auto one = [](const tracked& value) { return matrix(1, 1, [&](index, index) { return value; }); };
    expect(type, v.old_x.after(blas::op::transpose) * v.old_y,
           [&](auto to) { blas::dot({}, v.n, v.x.in(), v.incx, v.y.in(), v.incy, to); });
    expect(type, v.old_x.after(blas::op::conjugate_transpose) * v.old_y,
           [&](auto to) { blas::dotc({}, v.n, v.x.in(), v.incx, v.y.in(), v.incy, to); });

    long double sizes = 0, squares = 0;
    for (const tracked& each : v.old_x.elements) sizes += each.size, squares += std::norm(each.value);
    const data_type real = detail::real_type_of(type);
    expect(real, one({sizes, sizes, v.n}), [&](auto to) { blas::asum({}, v.n, v.x.in(), std::abs(v.incx), to); });
    expect(real, one({std::sqrt(squares), std::sqrt(squares), v.n}),
           [&](auto to) { blas::nrm2({}, v.n, v.x.in(), v.incx, to); });
  });
}

TEST(level1, finds_the_first_extreme) {
  for_seeded_pairs([](data_type, const vector_pair& v, chooser&) {
    if (v.incx < 0) return;
    const buffer<std::int64_t> found(2);
    blas::iamax({}, v.n, v.x.in(), v.incx, found.data());
    blas::iamin({}, v.n, v.x.in(), v.incx, found.data() + 1);
    const auto& all = v.old_x.elements;
    EXPECT_EQ(found.to_host(), (std::vector{std::ranges::max_element(all, {}, &tracked::size) - all.begin() + 1,
                                            std::ranges::min_element(all, {}, &tracked::size) - all.begin() + 1}));
  });
}

template <class T>
auto nrm2_of(const std::vector<T>& values) {
  const buffer x(values);
  const buffer<decltype(std::abs(T()))> result(1);
  blas::nrm2({}, std::ssize(values), x.data(), 1, result.data());
  return result.to_host()[0];
}

TEST(nrm2, neither_overflows_nor_underflows) {
  EXPECT_FLOAT_EQ(nrm2_of<float>({3e30f, 4e30f}), 5e30f);
  EXPECT_FLOAT_EQ(nrm2_of<float>({3e-30f, 4e-30f}), 5e-30f);
  EXPECT_FLOAT_EQ(nrm2_of<c32>({{3e30f, -4e30f}, {1, 1e-30f}}), 5e30f);
  EXPECT_DOUBLE_EQ(nrm2_of<double>({3e300, 4e300}), 5e300);
  EXPECT_DOUBLE_EQ(nrm2_of<double>({3e-300, 4e-300}), 5e-300);
  for (int exponent = -149; exponent < 125; ++exponent) {  // Across each threshold, the two are in different sums.
    EXPECT_FLOAT_EQ(nrm2_of<float>({std::ldexp(3.0f, exponent), std::ldexp(4.0f, exponent)}),
                    std::ldexp(5.0f, exponent));
  }
  for (const int exponent : {-1074, -483, -482, -481, 478, 479, 1021}) {
    EXPECT_DOUBLE_EQ(nrm2_of<double>({std::ldexp(3.0, exponent), std::ldexp(4.0, exponent)}),
                     std::ldexp(5.0, exponent));
  }
}

TEST(nrm2, keeps_infinities_and_nans) {
  EXPECT_EQ(nrm2_of<float>({-INFINITY, 0}), INFINITY);
  EXPECT_EQ(nrm2_of<double>({infinity, 1e-300, -infinity}), infinity);
  for (const float other : {0.0f, 1e-30f, 1e30f, INFINITY}) EXPECT_TRUE(std::isnan(nrm2_of<float>({other, NAN})));
}

template <class T>
std::pair<int, int> extremes_of(const std::vector<T>& values, index increment = 1) {
  const buffer x(values);
  const buffer found(std::vector{-1, -1});
  blas::iamax({}, std::ssize(values), x.data(), increment, found.data());
  blas::iamin({}, std::ssize(values), x.data(), increment, found.data() + 1);
  return {found.to_host()[0], found.to_host()[1]};
}

TEST(iamax, takes_the_first_nan_or_else_the_first_of_equals) {
  EXPECT_EQ(extremes_of<float>({1, -3, 3}), std::pair(2, 1));
  EXPECT_EQ(extremes_of<double>({0, -0.0}), std::pair(1, 1));
  EXPECT_EQ(extremes_of<double>({infinity, infinity}), std::pair(1, 1));
  EXPECT_EQ(extremes_of<c32>({{5, 0}, {3, 3}}), std::pair(2, 1));
  EXPECT_EQ(extremes_of<float>({0, NAN, 2, -NAN, INFINITY}), std::pair(2, 2));

  std::vector<float> many(300'000, 2);
  for (const int i : {40'000, 40'001, 123'456, 299'999}) many[i] = i % 2 == 0 ? -3 : 3, many[i - 30'000] = 1;
  EXPECT_EQ(extremes_of(many), std::pair(40'001, 10'001));
}

TEST(level1, follows_netlib_on_increments) {
  const buffer x(std::vector{1.0f, 2.0f, 3.0f}), y(std::vector(3, 0.0f)), result(std::vector{NAN});
  blas::axpy({}, 3, 1, x.data(), -1, y.data(), 1);
  EXPECT_EQ(y.to_host(), (std::vector{3.0f, 2.0f, 1.0f}));
  blas::axpy({}, 3, 1, x.data(), 1, y.data(), 0);
  EXPECT_EQ(y.to_host(), (std::vector{9.0f, 2.0f, 1.0f}));
  blas::copy({}, 3, x.data() + 1, 0, y.data(), 1);
  for (const index increment : {0, -1}) {
    blas::scal({}, 3, 5, y.data(), increment);
    blas::asum({}, 3, x.data(), increment, result.data());
    EXPECT_EQ(y.to_host(), std::vector(3, 2.0f));
    EXPECT_EQ(result.to_host()[0], 0);
    EXPECT_EQ(extremes_of<float>({1, 2}, increment), std::pair(0, 0));
  }
}

TEST(level1, takes_empty_vectors_and_zero_scalars) {
  EXPECT_EQ(nrm2_of<float>({}), 0);
  EXPECT_EQ(extremes_of<float>({}), std::pair(0, 0));
  blas::axpy({}, 0, 1, nullptr, 1, nullptr, 1);
  blas::swap({}, 0, nullptr, 1, nullptr, 1);

  const buffer x(std::vector{NAN, 0.0f}), y(std::vector{7.0f});
  blas::axpy({}, 1, 0, nullptr, 1, y.data(), 1);
  blas::axpy({}, 1, blas::scalar::on_device(x.data() + 1), x.data(), 1, y.data(), 1);
  blas::scal({}, 1, 0, x.data(), 1);
  EXPECT_EQ(y.to_host()[0], 7);
  EXPECT_TRUE(std::isnan(x.to_host()[0]));

  const buffer z(std::vector{c32(INFINITY, 1)});
  blas::scal({}, 1, blas::scalar::on_device(y.data()), z.data(), 1);
  EXPECT_EQ(z.to_host()[0], c32(INFINITY, 7));
}

TEST(dot, sums_floats_in_f64_for_a_double) {
  const buffer x(std::vector{0x1p20f, 1.0f, 0x1p-4f});
  const buffer<double> result(1);
  blas::dot({}, 3, x.data(), 1, x.data(), 1, result.data());
  EXPECT_EQ(result.to_host()[0], 0x1p40 + 1 + 0x1p-8);
}

TEST(rotg, makes_a_rotation_on_the_device_that_clears_b) {
  using c64 = std::complex<double>;
  for (const auto& [a, b] :
       {std::pair<c64, c64>{{3, -1}, {2, 7}}, {0, {0, -2}}, {{1, 1}, 0}, {{3e300, 0}, {0, 4e300}}}) {
    const buffer values(std::vector<c64>{a, b, nan, a, b});
    const buffer<double> c(1);
    c64* at = values.data();
    blas::rotg({}, at, at + 1, c.data(), at + 2);
    blas::rot({}, 1, at + 3, 1, at + 4, 1, blas::scalar::on_device(c.data()), blas::scalar::on_device(at + 2));
    const std::vector<c64> got = values.to_host();
    const double length = std::hypot(std::abs(a), std::abs(b));
    EXPECT_NEAR(std::abs(got[0]) / length, 1, 1e-15);
    EXPECT_LT((std::abs(got[3] - got[0]) + std::abs(got[4])) / length, 1e-15);
  }
}

TEST(rotmg, makes_a_rotation_on_the_device_that_clears_y) {
  for (const auto& [d1, d2, x, y] :
       {std::array{2.0, 3.0, 5.0, 1.0}, {2.0, 3.0, 1.0, 5.0}, {1e-20, 1e18, 2.0, 1e-15}, {4.0, 1.0, 3.0, 0.0}}) {
    const buffer values(std::vector{d1, d2, x, y, x}), param(std::vector(5, nan));
    double* at = values.data();
    blas::rotmg({}, at, at + 1, at + 2, at + 3, param.data());
    blas::rotm({}, 1, at + 4, 1, at + 3, 1, param.data());
    const std::vector<double> got = values.to_host();
    const double length = std::sqrt(d1 * x * x + d2 * y * y);
    EXPECT_NEAR(std::sqrt(got[0]) * std::abs(got[4]) / length, 1, 1e-15);
    EXPECT_NEAR(got[2] / got[4], 1, 1e-15);
    EXPECT_LT(std::sqrt(got[1]) * std::abs(got[3]) / length, 1e-15);
  }
}

TEST(level1, refuses_bad_arguments) {
  const buffer<float> x(4);
  const buffer<c32> z(4);
  const buffer<int> small(1);
  EXPECT_TRUE(is_refused([&] { blas::axpy({}, -1, 1, x.data(), 1, x.data(), 1); }, {"axpy: n = -1"}));
  EXPECT_TRUE(
      is_refused([&] { blas::axpy({}, 1, c32(1, 2), x.data(), 1, x.data(), 1); }, {"alpha = (1, 2) must be real"}));
  EXPECT_TRUE(is_refused([&] { blas::copy({}, 1, x.data(), 1, z.data(), 1); }, {"copy: y points to c32", "f32"}));
  EXPECT_TRUE(is_refused([&] { blas::rot({}, 1, z.data(), 1, z.data(), 1, c32(0, 1), 1); }, {"rot: c = "}));
  EXPECT_TRUE(
      is_unsupported([&] { blas::rotm({}, 1, z.data(), 1, z.data(), 1, x.data()); }, {"type = c32", "f32 or f64"}));
  EXPECT_TRUE(is_refused([&] { blas::nrm2({}, 1, z.data(), 1, z.data()); }, {"result points to c32", "f32"}));
  EXPECT_TRUE(
      is_refused([&] { blas::iamax({}, index{1} << 31, x.data(), 1, small.data()); }, {"32 bits", "2147483648"}));
  EXPECT_TRUE(
      is_refused([&] { blas::magnitude_plan({data_type::f32, blas::measure::iamin, 1}).run({}, x.data(), x.data()); },
                 {"call find"}));
}

}  // namespace
}  // namespace gantry::test
