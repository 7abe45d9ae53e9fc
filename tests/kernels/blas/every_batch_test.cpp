// Each routine gives a batch what it gives that problem alone. The other tests hold those single calls to long double
// arithmetic.
#include <deque>

#include "kernels/core/types.hpp"
#include "tests/kernels/blas/stored_operand.hpp"

namespace gantry::test {
namespace {

using operands = std::span<const blas::output>;
using batched_call = std::function<void(const blas::batch&, operands)>;

/// `solves` keeps the first operand's diagonal large.
void expect_batches_alike(const char* name, data_type type, const std::vector<arrangement>& shapes,
                          const batched_call& call, bool solves = false) {
  constexpr index count = 3;
  const auto make = [&] {
    std::deque<batched_operand> made;
    for (const arrangement& shape : shapes) made.emplace_back(type, shape, count, made.size() + 1);
    for (index batch = 0; solves && batch < count; ++batch) {
      for (index i = 0; i < shapes[0].rows; ++i) {
        auto* const first = static_cast<std::byte*>(made[0].one(batch).address);
        const std::int64_t place = detail::bytes_of(type, shapes[0].place(i, i).value_or(0));
        check(hipMemsetAsync(first + place, 0x41, bits_of(type) / 8, nullptr),
              "setting a diagonal");  // It is 12 or more.
      }
    }
    return made;
  };

  const std::deque<batched_operand> alone = make();
  for (index batch = 0; batch < count; ++batch) {
    std::vector<blas::output> given;
    std::ranges::transform(alone, std::back_inserter(given),
                           [&](const auto& each) { return blas::output(each.one(batch)); });
    call({}, given);
  }
  for (const bool is_listed : {false, true}) {
    const std::deque<batched_operand> together = make();
    std::vector<blas::output> given;
    std::ranges::transform(together, std::back_inserter(given),
                           [&](const auto& each) { return each.given(is_listed); });
    call(blas::in_batches({}, count), given);
    call(blas::in_batches({}, 0), std::vector<blas::output>(shapes.size()));
    for (std::size_t i = solves ? 1 : 0; i < shapes.size(); ++i) {
      matrix expected = alone[i].all().read();
      for (tracked& element : expected.elements) element.size += 16;  // The sums' orders may differ.
      EXPECT_TRUE(together[i].all().is(expected))
          << name << ", operand " << i << (is_listed ? ", listed" : ", strided");
    }
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CALL(routine, ...) [&](const blas::batch& on, operands at) { blas::routine(on, __VA_ARGS__); }
#define ALIKE(routine, shapes, ...) expect_batches_alike(#routine, type, shapes, CALL(routine, __VA_ARGS__))
#define SOLVES_ALIKE(routine, shapes, ...) \
  expect_batches_alike(#routine, type, shapes, CALL(routine, __VA_ARGS__), true)
// NOLINTEND(bugprone-macro-parentheses)

template <class... Shapes>
std::vector<arrangement> of(const Shapes&... shapes) {
  return {shapes...};
}

TEST(every_batch, of_level_1) {
  for_seeded_cases(3, [](data_type type, chooser& choose) {
    const index n = 1 + choose.size(300, 3000), incx = choose.increment(), incy = choose.flag() ? 1 : incx;
    const auto x = arrangement::vector(n, incx), y = arrangement::vector(n, incy), one = arrangement::vector(1, 1);
    const auto alpha = choose.alpha(type);
    ALIKE(axpy, of(x, y), n, alpha, at[0], incx, at[1], incy);
    ALIKE(scal, of(x), n, alpha, at[0], incx);
    ALIKE(copy, of(x, y), n, at[0], incx, at[1], incy);
    ALIKE(swap, of(x, y), n, at[0], incx, at[1], incy);
    ALIKE(rot, of(x, y), n, at[0], incx, at[1], incy, 0.5, alpha);
    if (detail::is_complex(type)) return;
    ALIKE(rotg, of(one, one, one, one), at[0], at[1], at[2], at[3]);
    ALIKE(rotmg, of(one, one, one, one, arrangement::vector(5, 1)), at[0], at[1], at[2], at[3], at[4]);
    ALIKE(rotm, of(x, y, arrangement::vector(5, 1)), n, at[0], incx, at[1], incy, at[2]);
  });
}

TEST(every_batch, of_the_reductions) {
  for (const index n : {0, 5, 20000}) {
    const index count = n == 5 ? 300 : 2;
    for (const bool is_listed : {false, true}) {
      const batched_operand x(data_type::f32, arrangement::vector(n, 1), count, 1),
          y(data_type::f32, arrangement::vector(n, -2), count, 2);
      const stored_operand dots(data_type::f32, arrangement::vector(count, 1), 3, contents::poison),
          norms(data_type::f32, arrangement::vector(count, 1), 3, contents::poison);
      const buffer places(std::vector(count, -1));
      const blas::batch on = blas::in_batches({}, count);
      blas::dot(on, n, x.given(is_listed), 1, y.given(is_listed), -2, dots.out());
      blas::nrm2(on, n, x.given(is_listed), 1, norms.out());
      blas::iamax(on, n, x.given(is_listed), 1, places.data());

      const auto own = [&](index batch) { return is_listed ? count - 1 - batch : batch; };
      const auto dot_of = [&](index batch, const batched_operand& other) {
        return n > 0 ? (x[own(batch)].after(blas::op::transpose) * other[own(batch)])(0) : tracked{};
      };
      EXPECT_TRUE(dots.is({count, 1, [&](index batch, index) { return dot_of(batch, y); }}));
      EXPECT_TRUE(norms.is({count, 1, [&](index batch, index) { return tracked{std::sqrt(dot_of(batch, x).value)}; }}));
      const std::vector<int> found = places.to_host();
      for (index batch = 0; batch < count; ++batch) {
        const std::vector<tracked> values = x[own(batch)].elements;
        EXPECT_EQ(found[batch], n > 0 ? std::ranges::max_element(values, {}, &tracked::size) - values.begin() + 1 : 0);
      }
    }
  }
}

TEST(every_batch, of_level_2) {
  for_seeded_cases(2, [](data_type type, chooser& choose) {
    const index n = 2 + choose.size(36, 150), k = 1, inc = choose.increment();
    const auto [uplo, op, alpha, beta] = std::tuple{choose.uplo(), choose.op(), choose.alpha(type), choose.alpha(type)};
    const auto diag = blas::diagonal::non_unit;
    const auto v = arrangement::vector(n, inc), square = arrangement::full(n, n), band = arrangement::band(n, n, 1, k);
    const auto full = arrangement::triangle(blas::storage::full, uplo, n),
               packed = arrangement::triangle(blas::storage::packed, uplo, n),
               banded = arrangement::triangle(blas::storage::banded, uplo, n, k);
    ALIKE(gbmv, of(band, v, v), op, n, n, 1, k, alpha, at[0], band.ld, at[1], inc, beta, at[2], inc);
    ALIKE(hemv, of(full, v, v), uplo, n, alpha, at[0], full.ld, at[1], inc, beta, at[2], inc);
    ALIKE(sbmv, of(banded, v, v), uplo, n, k, alpha, at[0], banded.ld, at[1], inc, beta, at[2], inc);
    ALIKE(hpmv, of(packed, v, v), uplo, n, alpha, at[0], at[1], inc, beta, at[2], inc);
    ALIKE(gerc, of(v, v, square), n, n, alpha, at[0], inc, at[1], inc, at[2], square.ld);
    ALIKE(syr, of(v, full), uplo, n, alpha, at[0], inc, at[1], full.ld);
    ALIKE(hpr2, of(v, v, packed), uplo, n, alpha, at[0], inc, at[1], inc, at[2]);
    ALIKE(trmv, of(full, v), uplo, op, diag, n, at[0], full.ld, at[1], inc);
    ALIKE(tpmv, of(packed, v), uplo, op, diag, n, at[0], at[1], inc);
    SOLVES_ALIKE(trsv, of(full, v), uplo, op, diag, n, at[0], full.ld, at[1], inc);
    SOLVES_ALIKE(tbsv, of(banded, v), uplo, op, diag, n, k, at[0], banded.ld, at[1], inc);
  });
}

TEST(every_batch, of_level_3) {
  for_seeded_cases(1, [](data_type type, chooser& choose) {
    const index n = 2 + choose.size(34, 80), k = 7;
    const auto [uplo, op, alpha, beta] = std::tuple{choose.uplo(), choose.op(), choose.alpha(type), choose.alpha(type)};
    const auto [side, diag, none] = std::tuple{choose.side(), choose.diag(), blas::op::none};
    const auto square = arrangement::full(n, n), thin = arrangement::full(n, k),
               half = arrangement::triangle(blas::storage::full, uplo, n);
    ALIKE(hemm, of(half, square, square), side, uplo, n, n, alpha, at[0], half.ld, at[1], square.ld, beta, at[2],
          square.ld);
    ALIKE(trmm, of(half, square), side, uplo, op, diag, n, n, alpha, at[0], half.ld, at[1], square.ld, at[1],
          square.ld);
    ALIKE(syrk, of(thin, half), uplo, none, n, k, alpha, at[0], thin.ld, beta, at[1], half.ld);
    ALIKE(her2k, of(thin, thin, half), uplo, none, n, k, alpha, at[0], thin.ld, at[1], thin.ld, 2, at[2], half.ld);
    ALIKE(geam, of(square, square), op, none, n, n, alpha, at[0], square.ld, beta, at[1], square.ld, at[1], square.ld);
    ALIKE(dgmm, of(square, arrangement::vector(n, -3), square), side, n, n, at[0], square.ld, at[1], -3, at[2],
          square.ld);
  });
}

TEST(syrkx, is_one_triangle_of_a_product) {
  for_seeded_cases(2, [](data_type type, chooser& choose) {
    const index n = 1 + choose.size(40, 200), k = 1 + choose.size(20, 100);
    const auto [uplo, is_hermitian, alpha] = std::tuple{choose.uplo(), choose.flag(), choose.alpha(type)};
    const stored_operand a(type, arrangement::full(n, k), 1), b(type, arrangement::full(n, k, 3), 2),
        c(type, arrangement::triangle(blas::storage::full, uplo, n), 3);
    (is_hermitian ? blas::herkx : blas::syrkx)({}, uplo, blas::op::none, n, k, alpha, a.in(), a.ld(), b.in(), b.ld(), 2,
                                               c.out(), c.ld());
    const matrix whole =
        alpha * (a.values() * b.values().after(is_hermitian ? blas::op::conjugate_transpose : blas::op::transpose)) +
        2.0L * c.values();
    EXPECT_TRUE(c.is({n, n, [&](index i, index j) { return whole(i, j).real(is_hermitian && i == j); }}));
  });
}

TEST(every_batch, is_checked) {
  const batched_operand x(data_type::f32, arrangement::vector(8, 1), 2, 1),
      y(data_type::f32, arrangement::vector(8, 1), 2, 2);
  const auto axpy = [&](index count, blas::output to) {
    return [=, &x] { blas::axpy(blas::in_batches({}, count), 8, 1, x.given(false), 1, to, 1); };
  };
  EXPECT_TRUE(is_refused(axpy(-1, y.given(false)), {"axpy: batch_count = -1"}));
  EXPECT_TRUE(is_refused(axpy(2, y.one(0)), {"stride_y = 0 makes the batches of y overlap"}));
  EXPECT_TRUE(is_refused(axpy(2, blas::strided(y.one(0), 7)), {"stride_y = 7"}));
  EXPECT_TRUE(is_refused(axpy(2, blas::strided(x.one(1), 100)), {"y", "overlaps", "x"}));
  EXPECT_TRUE(y.is([&](index batch) { return y[batch]; }));
}

#undef SOLVES_ALIKE
#undef ALIKE
#undef CALL

}  // namespace
}  // namespace gantry::test
