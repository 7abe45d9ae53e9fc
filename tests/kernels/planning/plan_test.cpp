// What plan<Op> gives every operation: its call forms, its options, supports(), and the plan cache.
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <gantry/blas.hpp>
#include <gantry/dnn.hpp>

#include <thread>

#include "kernels/arch/common/traits.hpp"
#include "kernels/planning/workspace.hpp"
#include "launch/runtime/memory_pool.hpp"
#include "tests/support/expect.hpp"

namespace gantry::test {
namespace {

dnn::matmul_layouts square_matmul(data_type type, std::int64_t side) {
  const tensor_layout each(type, {side, side});
  return {each, each, each};
}

/// A cached plan shares its state with every other copy of it, and so its notes have one address.
const plan_notes* cached_state(std::int64_t length, float min = 0) {
  const tensor_layout row(data_type::f32, {length});
  const dnn::unary_attributes clamp{.function = dnn::unary_function::clamp, .min = min, .max = 1};
  static auto& kept = *new std::vector<dnn::unary_plan>;  // Otherwise a new plan could reuse an evicted one's address.
  return &kept.emplace_back(context(), clamp, dnn::unary_op::layouts{row, row}).notes();
}

TEST(plan, takes_operands_in_a_struct_or_one_by_one) {
  const buffer<float> x(std::vector<float>{3, -3}), gamma(std::vector<float>{2, 5});
  const tensor_layout row(data_type::f32, {2});
  const dnn::rms_norm_attributes exact{.epsilon = 0};
  const auto gives = [&](const std::vector<float>& wanted, const std::function<void(float*)>& run) {
    const buffer<float> y(std::vector<float>(2, std::numeric_limits<float>::quiet_NaN()));
    run(y.data());
    const std::vector<float> found = y.to_host();
    return std::abs(found[0] - wanted[0]) < 1e-5 && std::abs(found[1] - wanted[1]) < 1e-5;
  };
  EXPECT_TRUE(
      gives({2, -5}, [&](float* y) { dnn::rms_norm_plan(exact, row, row, row).run({}, x.data(), gamma.data(), y); }));
  EXPECT_TRUE(gives({1, -1}, [&](float* y) { dnn::rms_norm_plan(exact, row, row).run({}, x.data(), y); }));
  EXPECT_TRUE(gives({1, -1}, [&](float* y) {
    dnn::rms_norm_plan(exact, {.src = row, .dst = row}).run({}, {.src = x.data(), .dst = y});
  }));
  EXPECT_TRUE(
      gives({2, -5}, [&](float* y) { dnn::rms_norm({}, exact, {x.data(), {2}}, {gamma.data(), {2}}, {y, {2}}); }));
  EXPECT_TRUE(gives({1, -1}, [&](float* y) { dnn::rms_norm({}, exact, {.src = {x.data(), {2}}, .dst = {y, {2}}}); }));
}

TEST(plan, tells_what_is_not_offered_from_what_is_invalid) {
  const tensor_layout floats(data_type::f32, {4, 4}), doubles(data_type::f64, {4, 4});
  EXPECT_TRUE(dnn::softmax_plan::supports({}, {floats, floats}));
  const support answer = dnn::softmax_plan::supports({}, {doubles, doubles});
  EXPECT_FALSE(answer);
  EXPECT_TRUE(mentions(answer.reason, {"softmax: src's type = f64 is not offered"}));
  EXPECT_TRUE(is_refused([&] { dnn::softmax_plan({}, doubles, doubles); }, {answer.reason}, errc::unsupported));
  EXPECT_TRUE(
      is_refused([&] { static_cast<void>(dnn::softmax_plan::supports({.axis = 2}, {floats, floats})); }, {"axis = 2"}));

  EXPECT_TRUE(blas::dot_plan::supports({.type = data_type::f64, .n = 3}));
  EXPECT_FALSE(blas::dot_plan::supports({.type = data_type::s4, .n = 3}));
}

TEST(plan_options, force_each_offered_kernel_and_refuse_any_other) {
  const dnn::matmul_layouts layouts = square_matmul(data_type::bf16, 512);
  const dnn::matmul_plan usual({}, layouts);
  ASSERT_GT(usual.notes().offered.size(), 1u);
  EXPECT_EQ(usual.notes().chosen, usual.notes().offered[0]);
  for (const kernel_config& each : usual.notes().offered)
    EXPECT_EQ(dnn::matmul_plan({}, layouts, {.kernel = each}).notes().chosen, each);
  EXPECT_TRUE(is_refused([&] { dnn::matmul_plan({}, layouts, {.kernel = {.tile_rows = 7}}); }, {"tile_rows = 7"},
                         errc::unsupported));
}

TEST(plan_options, permit_tf32_and_forbid_tensor_cores) {
  SKIP_UNLESS(detail::arch_of(capabilities()).has_tf32);
  const blas::gemm_attributes gemm{
      .type = data_type::f32, .m = 2048, .n = 2048, .k = 2048, .lda = 2048, .ldb = 2048, .ldc = 2048};
  EXPECT_FALSE(blas::gemm_plan(gemm).notes().rounds_inputs);
  EXPECT_TRUE(blas::gemm_plan(gemm, {.allow_tf32 = true}).notes().rounds_inputs);
  EXPECT_FALSE(blas::gemm_plan(gemm, {.allow_tf32 = true, .allow_tensor_cores = false}).notes().uses_tensor_cores);
}

TEST(plan_options, keep_to_the_workspace_limit_or_refuse) {
  const plan_options none{.workspace_limit = 0};
  const dnn::matmul_layouts odd = square_matmul(data_type::bf16, 1025);
  EXPECT_GT(dnn::matmul_plan({}, odd).workspace_bytes(), 0u);
  EXPECT_EQ(dnn::matmul_plan({}, odd, none).workspace_bytes(), 0u);

  const dnn::reduce_op::layouts all{{data_type::f32, {1 << 22}}, {data_type::f32, {}}};
  EXPECT_GT(dnn::reduce_plan({.axes = {0}}, all).workspace_bytes(), 0u);
  EXPECT_EQ(dnn::reduce_plan({.axes = {0}}, all, none).workspace_bytes(), 0u);

  const dnn::convolution_op::layouts images{
      {data_type::f32, {1, 8, 9, 9}}, {data_type::f32, {8, 8, 3, 3}}, {data_type::f32, {1, 8, 7, 7}}};
  const dnn::convolution_attributes channels_first{.data_format = dnn::data_format::ncx,
                                                   .weights_format = dnn::weights_format::oix};
  EXPECT_GT(dnn::convolution_plan(channels_first, images).workspace_bytes(), 0u);
  EXPECT_EQ(dnn::convolution_plan(channels_first, images, none).workspace_bytes(), 0u);

  const support answer = blas::trmv_plan::supports({.type = data_type::f32, .n = 8, .lda = 8}, none);
  EXPECT_TRUE(mentions(answer.reason, {"32 bytes", "workspace_limit = 0"}));
}

TEST(plan_cache, tells_plans_apart_by_every_bit_of_their_arguments) {
  const plan_notes* first = cached_state(5);
  EXPECT_EQ(cached_state(5), first);
  EXPECT_NE(cached_state(6), first);
  EXPECT_NE(cached_state(5, -0.0f), first);
}

TEST(plan_cache, evicts_the_plan_that_was_used_longest_ago) {
  const plan_notes *idle = cached_state(1), *busy = cached_state(2);
  for (int length = 3; length < 1100; ++length) {
    cached_state(length);
    ASSERT_EQ(cached_state(2), busy);
  }
  EXPECT_NE(cached_state(1), idle);
}

void plan_with_trace() {
  setenv("GANTRY_TRACE", "1", 1);
  const dnn::matmul_plan plan({}, square_matmul(data_type::bf16, 2049));
  std::_Exit(0);
}

TEST(plan, is_traced_with_what_makes_it_slow) {
  EXPECT_EXIT(plan_with_trace(), testing::ExitedWithCode(0),
              "gantry: matmul runs [^\n]*_gemm[^\n]*\n  slower than it could be: an operand is copied or gathered");
}

TEST(workspace, stays_in_the_pool_however_large_it_is) {
  constexpr std::uint64_t bytes = 300 << 20;
  const detail::run_workspace borrowed({"test"}, {}, bytes);
  std::uint64_t kept = 0;
  ASSERT_EQ(hipMemPoolGetAttribute(detail::pool_of(0), hipMemPoolAttrReleaseThreshold, &kept), hipSuccess);
  EXPECT_GT(kept, bytes);
}

TEST(plan_cache, serves_many_threads) {
  constexpr int threads = 4, lengths = 24;
  const buffer<float> x(std::vector<float>(lengths, -2)),
      y(std::vector<float>(std::size_t{threads} * lengths * lengths));
  std::vector<float> wanted(y.size());
  {
    std::array<std::jthread, threads> callers;
    for (std::int64_t thread = 0; thread < threads; ++thread) {
      callers.at(thread) = std::jthread([&, thread] {
        const stream own;
        for (std::int64_t n = 1; n <= lengths; ++n) {
          const std::int64_t first = (thread * lengths + n - 1) * lengths;
          dnn::unary(own, {dnn::unary_function::abs}, {x.data(), {n}}, {y.data() + first, {n}});
          std::fill_n(wanted.begin() + first, n, 2.0f);
        }
        own.wait();
      });
    }
  }
  EXPECT_EQ(y.to_host(), wanted);
}

}  // namespace
}  // namespace gantry::test
