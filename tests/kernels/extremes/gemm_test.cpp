// MatMul and convolution: long sums, scales outside f16, and padding beside an infinity.
#include "tests/kernels/extremes/cases.hpp"

namespace gantry::test {
namespace {

using enum data_type;

TEST(extreme_matmul, sums_integers_past_s32) {
  for (const std::int64_t k : {33'025, 33'026, 70'001}) {
    const guarded_tensor src = filled({u8, {2, 2, k}}, {255}), weights = filled({u8, {3, k}}, {255}),
                         dst = floats({2, 2, 3});
    dnn::matmul({}, {.transpose_b = true}, {src.view(), weights.view(), dst.view()});
    EXPECT_TRUE(repeats(dst, {255.0 * 255 * static_cast<double>(k)}, 1e-7));
  }
}

TEST(extreme_matmul, takes_zero_points_and_scales_through_the_parts_of_a_long_sum) {
  const std::int64_t k = 40'000;
  const guarded_tensor src = filled({s8, {2, k}}, {-128}), weights = filled({s8, {k, 2}}, {-128, 0}),
                       dst = floats({2, 2});
  const guarded_tensor zero_point({s8, {1}}, {127}), scales = floats({2}, {1, 0.5}), bias = floats({2}, {0, 1e9});
  dnn::matmul(
      {}, {},
      {src.view(), weights.view(), dst.view(), bias.view(), {}, zero_point.view(), scales.view(), zero_point.view()});
  EXPECT_TRUE(repeats(dst, {255.0 * 255 * k, 255.0 * 127 * k / 2 + 1e9}));
}

TEST(extreme_matmul, refuses_an_s32_that_could_wrap_around) {
  const auto plan = [](std::int64_t k) { dnn::matmul_plan({}, {{u8, {1, k}}, {u8, {k, 1}}, {s32, {1, 1}}}); };
  EXPECT_NO_THROW(plan(33'025));
  EXPECT_TRUE(is_refused([&] { plan(33'026); }, {"K = 33026", "s32", "33025", "f32"}));
  EXPECT_TRUE(
      is_refused([] { dnn::convolution_plan({}, {{u8, {1, 2, 20'000}}, {u8, {2, 20'000, 1}}, {s32, {1, 1, 1}}}); },
                 {"40000", "s32"}));
}

TEST(extreme_matmul, keeps_its_digits_over_a_long_sum) {
  for (const data_type type : float_types) {
    const std::int64_t k = (1 << 18) + 24;
    const guarded_tensor src = filled({type, {1, k}}, {0.1}), weights = filled({type, {2, k}}, {1}),
                         dst = floats({1, 2});
    dnn::matmul({}, {.transpose_b = true}, {src.view(), weights.view(), dst.view()});
    EXPECT_TRUE(repeats(dst, {src[{0, 0}] * k}, 2e-4)) << name_of(type);  // One running sum is off by 3e-3.
  }
}

TEST(extreme_matmul, applies_scales_that_f16_cannot_hold) {
  for (const data_type type : {s4, f4_e2m1}) {
    for (const std::int64_t rows : {1, 600}) {
      const guarded_tensor src = filled({f16, {rows, 64}}, {1}), weights = filled({type, {4, 64}}, {6});
      const guarded_tensor scales = floats({4, 2}, {2e-8, 2e-8, 1e5, 2e-8, 0.5, 0.25, 2e4, -1e4}),
                           dst = filled({f32, {rows, 4}}, {1e-5});
      const dnn::matmul_attributes attributes{.transpose_b = true, .block_size = 32};
      const doubles products{384 * 2e-8, 192e5, 144, 192e4};
      dnn::matmul({}, attributes, {src.view(), weights.view(), dst.view(), dst.view(), {}, {}, scales.view()});
      EXPECT_TRUE(repeats(dst, {products[0] + 1e-5, products[1], products[2], products[3]}));
      dnn::matmul({}, attributes, {src.view(), weights.view(), dst.view(), {}, {}, {}, scales.view()});
      EXPECT_TRUE(repeats(dst, products));
    }
  }
}

TEST(extreme_convolution, sums_integers_past_s32) {
  const guarded_tensor dst = floats({1, 1, 16});
  dnn::convolution(
      {}, {}, {filled({u8, {1, 2, 20'000}}, {255}).view(), filled({u8, {2, 20'000, 16}}, {255}).view(), dst.view()});
  EXPECT_TRUE(repeats(dst, {255.0 * 255 * 40'000}));
}

/// The general kernel, a few channels, a product, and the depthwise kernel.
void for_each_convolution(const std::function<void(data_type, std::int64_t channels, std::int64_t groups)>& check) {
  for (const data_type type : float_types) {
    for (const auto& [channels, groups] : {std::pair{1, 1}, {5, 1}, {16, 1}, {64, 1}, {16, 16}}) {
      SCOPED_TRACE(testing::Message() << name_of(type) << ", " << channels << " channels in " << groups);
      check(type, channels, groups);
    }
  }
}

/// Each number for all the elements of one place along the first axis that is longer than 1.
doubles spread(const doubles& numbers, std::int64_t each) {
  doubles values;
  for (const double number : numbers) values.insert(values.end(), each, number);
  return values;
}

TEST(extreme_convolution, takes_nothing_from_the_padding) {
  for_each_convolution([](data_type type, std::int64_t channels, std::int64_t groups) {
    const std::int64_t inputs = channels / groups;
    const dnn::convolution_attributes padded{.pads_begin = {1}, .pads_end = {1}, .groups = groups};
    const guarded_tensor ones = filled({type, {1, 3, channels}}, {1}), dst(ones.layout()), diff_src(ones.layout());
    const guarded_tensor weights({type, {3, inputs, channels}}, spread({infinity, 1, 1}, inputs * channels));
    dnn::convolution({}, padded, {ones.view(), weights.view(), dst.view()});
    EXPECT_TRUE(repeats(dst, spread({2.0 * static_cast<double>(inputs), infinity, infinity}, channels)));
    dnn::convolution_backward_data({}, padded, ones.view(), weights.view(), diff_src.view());
    EXPECT_TRUE(repeats(diff_src, spread({infinity, infinity, 2.0 * static_cast<double>(inputs)}, channels)));

    const guarded_tensor diff_dst(ones.layout(), spread({infinity, 1, 1}, channels)), diff_weights(weights.layout());
    dnn::convolution_backward_weights({}, padded, ones.view(), diff_dst.view(), diff_weights.view());
    EXPECT_TRUE(repeats(diff_weights, spread({2, infinity, infinity}, inputs * channels)));
  });
}

TEST(extreme_convolution, takes_nothing_from_the_padding_of_any_phase) {
  for_each_convolution([](data_type type, std::int64_t channels, std::int64_t groups) {
    const std::int64_t inputs = channels / groups;
    const auto count = static_cast<double>(inputs);
    const guarded_tensor ones = filled({type, {1, 2, channels}}, {1}), diff_src({type, {1, 6, channels}});
    const guarded_tensor weights({type, {4, inputs, channels}}, spread({1, 1, 1, -infinity}, inputs * channels));
    dnn::convolution_backward_data({}, {.strides = {2}, .groups = groups}, ones.view(), weights.view(),
                                   diff_src.view());
    EXPECT_TRUE(repeats(diff_src, spread({count, count, 2 * count, -infinity, count, -infinity}, channels)));
  });
}

}  // namespace
}  // namespace gantry::test
