// A product with few outputs and a long K is split through the workspace.
#include "kernels/arch/sm90/traits.hpp"
#include "kernels/gemm/heuristics/cost_model.hpp"
#include "tests/kernels/blas/stored_operand.hpp"

namespace gantry::test {
namespace {

std::int64_t most_blocks_of(const std::vector<launch_report>& launches) {
  std::int64_t most = 0;
  for (const launch_report& each : launches) most = std::max(most, blocks_of(each));
  return most;
}

TEST(split_k, fills_the_device_in_every_type) {
  using enum data_type;
  const std::int64_t k = 8191 * std::int64_t{capabilities().multiprocessors};
  for (const data_type type : {f16, f32, f64, c32, c64}) {
    const blas::gemm_plan plan({type, blas::op::transpose, blas::op::none, 16, 16, k, k + k % 2, k + k % 2, 16});
    EXPECT_EQ(
        std::ranges::count_if(plan.launches(), [](const auto& each) { return bool(mentions(each.kernel, {"gemm<"})); }),
        1);
    EXPECT_GE(4 * most_blocks_of(plan.launches()), 3 * capabilities().multiprocessors) << name_of(type);
  }
}

TEST(split_k, is_right_with_any_scalars_triangle_and_rest) {
  for_seeded_cases(1, [](data_type type, chooser& choose) {
    const index n = 5, k = (capabilities().is_emulated ? 4000 : 40000) + choose.size(100, 100);
    const auto [alpha, beta, uplo] = std::tuple{choose.alpha(type), choose.beta(type), choose.uplo()};
    const stored_operand a(type, arrangement::full(n, k), 1), b(type, arrangement::full(k, n), 2),
        c(type, arrangement::full(n, n), 3, old_output(beta));
    blas::gemm({}, blas::op::none, blas::op::none, n, n, k, alpha, a.in(), a.ld(), b.in(), b.ld(), beta, c.out(),
               c.ld());
    EXPECT_TRUE(c.is(alpha * (a.values() * b.values()) + beta * c.values()));

    const stored_operand half(type, arrangement::triangle(blas::storage::full, uplo, n), 4, contents::real_diagonal);
    blas::herk({}, uplo, blas::op::none, n, k, 1, a.in(), a.ld(), 0, half.out(), half.ld());
    const matrix whole = a.values() * a.values().after(blas::op::conjugate_transpose);
    EXPECT_TRUE(half.is({n, n, [&](index i, index j) { return whole(i, j).real(i == j); }}));
  });
}

TEST(split_k, expects_no_gain_from_a_memory_that_outruns_the_sum_of_its_parts) {
  const auto clocks_at = [](double bytes_per_clock) {
    device_capabilities device = capabilities();
    device.memory_bytes_per_clock = bytes_per_clock;
    return detail::cost_model(device, detail::sm90::costs).merging_clocks(16 << 20);
  };
  const double slow = clocks_at(6.4), h100 = clocks_at(12.8), h200 = clocks_at(18.4);
  EXPECT_GT(slow, 1.5 * h100);
  EXPECT_NEAR(h200, h100, 0.01 * h100);
}

TEST(split_k, keeps_to_the_limit_on_k) {
  const auto plan_for = [](std::int64_t k) {
    return blas::gemm_plan({data_type::f32, blas::op::none, blas::op::none, 256, 256, k, 256, k, 256});
  };
  EXPECT_GT(plan_for(std::int64_t{1} << 29).launches().size(), 1);
  EXPECT_TRUE(is_refused([&] { return plan_for(std::int64_t{1} << 40); }, {"k = 1099511627776", "2^34"}));
}

TEST(split_k, keeps_to_the_limit_on_the_workspace) {
  const blas::gemm_attributes shape{
      data_type::f64, blas::op::none, blas::op::none, 16, 16, 1'000'000, 16, 1'000'000, 16};
  EXPECT_EQ(blas::gemm_plan(shape, {.workspace_limit = 0}).launches().size(), 1);
  EXPECT_LE(blas::gemm_plan(shape, {.workspace_limit = 70'000}).workspace_bytes(), 70'000);
}

}  // namespace
}  // namespace gantry::test
