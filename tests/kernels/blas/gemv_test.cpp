#include "kernels/arch/common/loaded_code.hpp"
#include "tests/kernels/blas/reference.hpp"

namespace gantry::test {
namespace {

using blas::op;

struct gemv_case {
  std::int64_t m, n;
  double alpha = 1, beta = 0;
  std::int64_t incx = 1, incy = 1;
  int offset = 0;
};

void expect_right(data_type type, op transpose, const gemv_case& given) {
  const auto [m, n, alpha, beta, incx, incy, offset] = given;
  const bool transposes = transpose != op::none;
  SCOPED_TRACE(testing::Message() << m << 'x' << n << " transposed " << transposes << " increments " << incx << ' '
                                  << incy);
  const std::int64_t outputs = transposes ? n : m, terms = transposes ? m : n, lda = m / 8 * 8 + 8 + offset;
  const guarded_array a = random_matrix(type, m, n, lda, offset, 1), x = random_vector(type, terms, incx, offset, 2);
  const guarded_array y = beta == 0 ? guarded_array::poisoned(type, (outputs - 1) * std::abs(incy) + 1, offset)
                                    : random_vector(type, outputs, incy, offset, 3);

  blas::gemv_plan({type, transpose, m, n, lda, incx, incy}).run({}, alpha, a.data(), x.data(), beta, y.data());

  auto expected = y.unchanged();
  for (std::int64_t i = 0; i < outputs; ++i) {
    reference_sum sum;
    for (std::int64_t j = 0; j < terms; ++j)
      sum.add(a[transposes ? i * lda + j : j * lda + i], x[position(j, terms, incx)]);
    expected[position(i, outputs, incy)] = sum.blend(alpha, beta, y[position(i, outputs, incy)]);
  }
  EXPECT_TRUE(y.matches(expected));
}

void expect_gemv_right_in_every_form(const gemv_case& given) {
  for (const data_type type : float_types) {
    for (const op transpose : {op::none, op::transpose}) expect_right(type, transpose, given);
  }
}

TEST(gemv, takes_any_shape) {
  for (const auto& [m, n] : {std::pair{1, 1}, {7, 3}, {64, 64}, {133, 257}, {1031, 70}}) {
    expect_gemv_right_in_every_form({m, n});
    expect_gemv_right_in_every_form({m, n, -0.5, 2, 1, 1, 1});
  }
}

TEST(gemv, takes_any_increments) {
  expect_gemv_right_in_every_form({45, 37, 1, 0, 3, 2});
  expect_gemv_right_in_every_form({45, 37, 2, 1, -1, -3});
}

TEST(gemv, splits_long_sums) {
  expect_gemv_right_in_every_form({3, 9001, 1, 0.5});
  expect_gemv_right_in_every_form({40'003, 3, 1, 0.5});
  for (const auto& [transpose, m, n] : {std::tuple{op::none, 3, 9001}, {op::transpose, 40'003, 3}}) {
    const blas::gemv_plan plan({data_type::f32, transpose, m, n, m + 1}, {.workspace_limit = 0});
    EXPECT_EQ(plan.launches().at(0).find("cluster")->value != "1", detail::usable_cluster_size(capabilities()) > 1);
  }
}

TEST(gemv, fills_the_device_with_few_outputs_through_the_workspace) {
  const std::int64_t terms = 10'007 * std::int64_t{capabilities().multiprocessors};
  for (const auto& [transpose, m, n] :
       {std::tuple<op, std::int64_t, std::int64_t>{op::none, 3, terms}, {op::transpose, terms, 1}}) {
    expect_right(data_type::f32, transpose, {m, n, -2, 0.5, 1, -2});
    expect_right(data_type::bf16, transpose, {m, n, 1, 0, 1, 1, 1});
    const blas::gemv_plan plan({data_type::f32, transpose, m, n, m + 1});
    EXPECT_GE(blocks_of(plan.launches().at(0)), capabilities().multiprocessors);
  }
}

TEST(gemv, follows_netlib_on_zero_scalars_and_empty_matrices) {
  const buffer values(std::vector{2.0f, 3.0f, NAN});
  const float *two = values.data(), *three = two + 1, *not_a_number = two + 2;
  for (const op transpose : {op::none, op::transpose}) {
    const buffer y(std::vector{NAN});
    blas::gemv({}, transpose, 1, 1, 1, two, 1, three, 1, 0, y.data(), 1);
    EXPECT_EQ(y.to_host()[0], 6);
    blas::gemv({}, transpose, 1, 1, 0, not_a_number, 1, three, 1, blas::scalar::on_device(two), y.data(), 1);
    EXPECT_EQ(y.to_host()[0], 12);
    blas::gemv({}, transpose, 1, 0, 1, nullptr, 1, nullptr, 1, 0, y.data(), 1);
    blas::gemv({}, transpose, 0, 1, 1, nullptr, 1, nullptr, 1, 0, y.data(), 1);
    EXPECT_EQ(y.to_host()[0], 12);
  }
}

TEST(gemv, refuses_bad_attributes) {
  constexpr auto f32 = data_type::f32;
  EXPECT_TRUE(is_refused([] { blas::gemv_plan({f32, op::transpose, 5, 2, 4}); }, {"gemv: lda = 4", "at least 5"}));
  EXPECT_TRUE(is_refused([] { blas::gemv_plan({f32, op::none, 5, 2, 5, 0, 1}); }, {"incx = 0"}));
  EXPECT_TRUE(is_refused([] { blas::gemv_plan({f32, op::none, 5, 2, 5, 1, 0}); }, {"incy = 0"}));
  EXPECT_TRUE(is_refused([] { blas::gemv_plan({f32, op::none, -5, 2, 5}); }, {"m = -5"}));
}

}  // namespace
}  // namespace gantry::test
