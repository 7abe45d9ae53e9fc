// Plans the benchmark's rows, and runs none. CTest does so as an A100 and as an MI300X, which have no clusters.
// trsv is left out: each of its blocks waits for the one before, so more of them would not help.
#include <gantry/blas.hpp>
#include <gantry/dnn.hpp>

#include "tests/support/expect.hpp"

namespace gantry::test::filling {
namespace {

using enum data_type;
using sizes = std::initializer_list<std::array<std::int64_t, 3>>;

class fill : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS(capabilities().multiprocessors >= 100 && !capabilities().has_clusters()); }
};

/// Its widest launch must have a block for that share of the multiprocessors.
template <class Plan>
testing::AssertionResult fills(const Plan& plan, double share = 0.7) {
  const launch_report widest = std::ranges::max(plan.launches(), {}, blocks_of);
  if (static_cast<double>(blocks_of(widest)) >= share * capabilities().multiprocessors)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << widest;
}

/// A pass that repacks an operand, or adds up parts, must not stand in for the main loop.
template <class Plan>
testing::AssertionResult fills_with(const Plan& plan, const char* kernel) {
  struct only {
    std::vector<launch_report> kept;
    [[nodiscard]] const auto& launches() const { return kept; }
  } main_loops{plan.launches()};
  std::erase_if(main_loops.kept, [&](const launch_report& each) { return !mentions(each.kernel, {kernel}); });
  return main_loops.kept.empty() ? testing::AssertionFailure() << "no " << kernel : fills(main_loops);
}

TEST_F(fill, gemm) {
  const auto check = [](data_type type, sizes shapes, std::int64_t count = 1) {
    for (const auto& [m, n, k] : shapes) {
      const blas::gemm_plan plan(
          {type, blas::op::transpose, blas::op::none, m, n, k, k, k, m, {count, m * k, n * k, m * n}});
      EXPECT_TRUE(fills_with(plan, "_gemm<")) << name_of(type) << ' ' << m << 'x' << n << 'x' << k;
    }
  };
  check(bf16, {{4096, 4096, 4096},
               {8192, 8192, 8192},
               {4097, 4095, 4099},
               {16, 8192, 8192},
               {512, 512, 8192},
               {64, 512, 32768}});
  check(f32, {{4096, 4096, 4096}});
  check(f64, {{4096, 4096, 4096}, {1024, 1024, 1024}, {16, 16, 1'000'000}});
  check(f16, {{64, 64, 64}}, 4096);
  check(f64, {{32, 32, 32}}, 4096);
}

TEST_F(fill, takes_one_round_of_large_tiles_where_that_is_faster) {
  EXPECT_TRUE(
      fills(blas::gemm_plan({bf16, blas::op::transpose, blas::op::none, 1024, 1024, 1024, 1024, 1024, 1024}), 0.5));
}

TEST_F(fill, matmul) {
  for (const data_type type : {f8_e4m3, s8}) {
    const tensor_layout square(type, {8192, 8192});
    EXPECT_TRUE(fills_with(dnn::matmul_plan({.transpose_b = true}, {square, square, {bf16, {8192, 8192}}}), "_gemm<"));
  }
  for (const auto& [weights, rows] : {std::pair{s4, 1}, {s4, 16}, {s4, 128}, {s4, 512}, {f4_e2m1, 16}}) {
    const std::int64_t block = weights == s4 ? 128 : 32;
    EXPECT_TRUE(fills(dnn::matmul_plan({.transpose_b = true, .block_size = block},
                                       {.src = {bf16, {rows, 8192}},
                                        .weights = {weights, {8192, 8192}},
                                        .dst = {bf16, {rows, 8192}},
                                        .weight_scales = {{weights == s4 ? bf16 : e8m0, {8192, 8192 / block}}}})))
        << rows;
  }
}

TEST_F(fill, blas) {
  constexpr std::int64_t length = 1 << 28;
  constexpr auto lower = blas::fill::lower;
  constexpr auto plain = blas::op::none;
  EXPECT_TRUE(fills(blas::dot_plan({f32, length})));
  for (const blas::measure measure : {blas::measure::nrm2, blas::measure::iamax})
    EXPECT_TRUE(fills(blas::magnitude_plan({f32, measure, length})));
  EXPECT_TRUE(fills(blas::gemv_plan({f32, plain, 16384, 16384, 16384})));
  EXPECT_TRUE(fills(blas::gemv_plan({f32, plain, 3, 1'000'000, 3})));
  EXPECT_TRUE(fills(blas::symv_plan({f64, lower, 16384, 16384})));
  EXPECT_TRUE(fills(blas::syrk_plan({f64, lower, plain, 4096, 4096, 4096, 0, 4096})));

  EXPECT_TRUE(
      fills(blas::trsm_plan({f32, blas::side::left, lower, plain, blas::diagonal::non_unit, 4096, 4096, 4096, 4096})));
  for (const auto& [type, count, n] : {std::tuple{f32, 16384, 32}, {f64, 1024, 128}, {f64, 1, 8192}})
    EXPECT_TRUE(
        fills(blas::getrf_plan({.type = type, .n = n, .lda = n, .batches = {count, n * n}, .stride_pivots = n})));
}

TEST_F(fill, rows) {
  for (const dimensions& shape : {dimensions{32768, 4096}, {2048, 131072}, {8, 1048576}}) {
    const tensor_layout all(bf16, shape), one(bf16, {shape[1]});
    EXPECT_TRUE(fills(dnn::softmax_plan({.axis = 1}, all, all))) << shape[0];
    EXPECT_TRUE(fills(dnn::rms_norm_plan({}, all, one, all))) << shape[0];
    EXPECT_TRUE(fills(dnn::layer_norm_plan({.keep_stats = false}, {all, all, one, one}))) << shape[0];
  }
}

TEST_F(fill, attention) {
  const tensor_layout all(bf16, {4, 16, 8192, 128});
  for (const dnn::causal_mask causal : {dnn::causal_mask::none, dnn::causal_mask::top_left})
    EXPECT_TRUE(fills(dnn::attention_plan({.causal = causal}, all, all, all, all)));
  for (const auto& [batches, key_heads, keys] :
       sizes{{16, 8, 8192}, {1, 8, 32768}, {1, 8, 131072}, {1, 1, 131072}, {1, 8, 4096}}) {
    const tensor_layout query(bf16, {batches, 32, 1, 128}), cache(bf16, {batches, key_heads, keys, 128});
    EXPECT_TRUE(fills_with(dnn::attention_plan({}, query, cache, cache, query), "flash_attention")) << keys;
  }
}

TEST_F(fill, convolution) {
  for (const auto& [inputs, size, side, stride, outputs, groups] : {std::array<std::int64_t, 6>{256, 56, 3, 1, 256, 1},
                                                                    {128, 56, 3, 2, 128, 1},
                                                                    {3, 224, 7, 2, 64, 1},
                                                                    {256, 56, 3, 1, 256, 256}}) {
    const dnn::convolution_attributes given{.strides = {stride, stride},
                                            .pads_begin = {side / 2, side / 2},
                                            .pads_end = {side / 2, side / 2},
                                            .groups = groups};
    const tensor_layout src(bf16, {64, size, size, inputs}), weights(bf16, {side, side, inputs / groups, outputs}),
        dst(bf16, {64, size / stride, size / stride, outputs});
    const char* const kernel = groups == 1 ? "_gemm<" : "";
    EXPECT_TRUE(fills_with(dnn::convolution_plan(given, {src, weights, dst}), inputs == 3 ? "few_inputs" : kernel))
        << inputs;
    EXPECT_TRUE(fills(dnn::convolution_backward_data_plan(given, dst, weights, src))) << inputs;
    EXPECT_TRUE(fills_with(dnn::convolution_backward_weights_plan(given, src, dst, weights), kernel)) << inputs;
  }
}

TEST_F(fill, passes_over_memory) {
  const tensor_layout small(bf16, {64, 56, 56, 256}), large(bf16, {64, 112, 112, 256}), numbers(f32, {256});
  EXPECT_TRUE(fills(dnn::batch_norm_training_plan({}, {small, small, numbers, numbers, numbers, numbers})));
  EXPECT_TRUE(fills(
      dnn::pool_plan({.kernel = {3, 3}, .strides = {2, 2}, .pads_begin = {1, 1}, .pads_end = {1, 1}}, large, small)));
  EXPECT_TRUE(fills(dnn::interpolate_plan({dnn::interpolation::bilinear, {112, 112}}, small, large)));
  const tensor_layout square(f32, {16384, 16384});
  EXPECT_TRUE(fills(dnn::reduce_plan({.axes = {0}}, square, {f32, {16384}})));
  EXPECT_TRUE(fills(dnn::transpose_plan({{1, 0}}, square, square)));
  EXPECT_TRUE(fills(dnn::quantize_plan({.scales = {1}}, {bf16, {1 << 28}}, {f8_e4m3, {1 << 28}})));
}

}  // namespace
}  // namespace gantry::test::filling
