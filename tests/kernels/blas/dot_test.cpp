#include "tests/kernels/blas/reference.hpp"

namespace gantry::test {
namespace {

void expect_right(std::int64_t n, std::int64_t incx = 1, std::int64_t incy = 1, int offset = 0) {
  SCOPED_TRACE(testing::Message() << "n " << n << " increments " << incx << ' ' << incy << " offset " << offset);
  for (const data_type type : float_types) {
    const guarded_array x = random_vector(type, n, incx, offset, 1), y = random_vector(type, n, incy, 0, 2);
    const guarded_array narrow = guarded_array::poisoned(type, 1), wide = guarded_array::poisoned(data_type::f32, 1);
    const blas::dot_plan plan({type, n, incx, incy});
    plan.run({}, x.data(), y.data(), narrow.data());
    plan.run({}, x.data(), y.data(), static_cast<float*>(wide.data()));

    reference_sum sum;
    for (std::int64_t i = 0; i < n; ++i) sum.add(x[position(i, n, incx)], y[position(i, n, incy)]);
    EXPECT_TRUE(narrow.matches({sum.blend(1, 0, 0)}));
    EXPECT_TRUE(wide.matches({sum.blend(1, 0, 0)}));
  }
}

TEST(dot, takes_any_length_and_alignment) {
  for (const std::int64_t n : {1, 7, 8, 2047, 8193, 70'001}) {
    expect_right(n);
    expect_right(n, 1, 1, 1);
  }
}

TEST(dot, takes_any_increments) {
  expect_right(3001, 2, 3);
  expect_right(3001, -1, 1);
  expect_right(3001, -2, -1);
  expect_right(3001, 0, 1);
}

TEST(dot, counts_every_element_once) {
  const buffer<float> result(1);
  const int more_than_one_turn = capabilities().is_emulated ? 300'007 : 9'000'007;
  const buffer ones(std::vector<float>(more_than_one_turn, 1));
  for (const int n : {0, 1, 31, 33, 63, 65, 1025, 16'383, more_than_one_turn}) {
    blas::dot({}, n, ones.data(), 1, ones.data(), 1, result.data());
    EXPECT_EQ(result.to_host()[0], n);
  }
}

TEST(dot, sums_halves_in_f32) {
  const buffer ones(std::vector<f16>(4096, f16(1.0f)));
  const buffer<f16> result(1);
  blas::dot({}, 4096, ones.data(), 1, ones.data(), 1, result.data());
  EXPECT_EQ(float(result.to_host()[0]), 4096);
}

TEST(dot, of_nothing_is_zero_even_with_null_vectors) {
  const buffer result(std::vector{NAN});
  blas::dot({}, 0, nullptr, 1, nullptr, 1, result.data());
  EXPECT_EQ(result.to_host()[0], 0);
}

class long_dot : public testing::Test {
 protected:
  static constexpr std::int64_t n = 200'003;
  const guarded_array x = random_vector(data_type::f32, n, 1, 0, 1), y = random_vector(data_type::f32, n, 1, 0, 2);
  const blas::dot_plan plan{{data_type::f32, n}};
  const stream work;
  const buffer<float> results{8};
};

TEST_F(long_dot, is_one_cooperative_launch) {
  ASSERT_EQ(plan.launches().size(), 1u);
  EXPECT_NE(plan.launches()[0].find("cooperative"), nullptr);
}

TEST_F(long_dot, repeats_bit_for_bit_across_streams_workspaces_and_graphs) {
  const stream other;
  const buffer<std::byte> workspace(plan.workspace_bytes());
  for (int i = 0; i < 6; ++i) plan.run(i % 2 == 0 ? work : other, x.data(), y.data(), results.data() + i);
  plan.run({work, workspace}, x.data(), y.data(), results.data() + 6);
  raw_graph(work, [&] { plan.run(work, x.data(), y.data(), results.data() + 7); }).replay(work);
  const std::vector<float> got = results.to_host();
  EXPECT_EQ(got, std::vector<float>(8, got[0]));
}

TEST_F(long_dot, stays_within_its_workspace) {
  const auto workspace = guarded_array::poisoned(data_type::f32, std::int64_t(plan.workspace_bytes()) / 4);
  auto* bytes = static_cast<std::byte*>(workspace.data());
  plan.run({work, {bytes, plan.workspace_bytes()}}, x.data(), y.data(), results.data());
  EXPECT_FALSE(std::isnan(workspace.read()[0]));
  EXPECT_TRUE(is_refused([&] { plan.run({work, {bytes, 4}}, x.data(), y.data(), results.data()); },
                         {"dot: the workspace has 4 bytes"}));
  EXPECT_TRUE(
      is_refused([&] { plan.run({work, {bytes + 2, 1 << 20}}, x.data(), y.data(), results.data()); }, {"not aligned"}));
}

TEST_F(long_dot, refuses_bad_arguments) {
  EXPECT_TRUE(is_refused([] { blas::dot_plan({data_type::f32, -1}); }, {"dot: n = -1"}));
  EXPECT_TRUE(is_refused([] { blas::dot_plan({data_type::f32, 9, INT64_MIN, 1}); }, {"incx = ", "limit"}));
  EXPECT_TRUE(is_refused([&] { plan.run(work, x.data(), y.data(), nullptr); }, {"result is null"}));
}

TEST(dot, plans_for_the_streams_device) {
  SKIP_UNLESS(device_count() > 1);
  ASSERT_EQ(hipSetDevice(1), hipSuccess);
  const stream far;
  const buffer x(std::vector{3.0f, 4.0f}), result(std::vector{0.0f});
  ASSERT_EQ(hipSetDevice(0), hipSuccess);
  blas::dot(far, 2, x.data(), 1, x.data(), 1, result.data());
  EXPECT_EQ(result.to_host()[0], 25);
  EXPECT_TRUE(is_refused([&] { blas::dot_plan({data_type::f32, 2}).run(far, x.data(), x.data(), result.data()); },
                         {"prepared for device 0"}, errc::wrong_device));
}

}  // namespace
}  // namespace gantry::test
