// Element by element: functions at infinity, scales that do not fit their type, and fractions that do not fit a float.
#include "tests/kernels/extremes/cases.hpp"

namespace gantry::test {
namespace {

using enum data_type;

TEST(extreme_functions, reach_their_limits_at_both_infinities) {
  using enum dnn::unary_function;
  struct limits {
    dnn::unary_attributes of;
    doubles values, gradients;  ///< At -inf, and at inf.
  };
  const doubles ramp{0, infinity}, step{0, 1}, flat{0, 0};
  const limits cases[]{{{gelu_erf}, ramp, step},
                       {{gelu_tanh}, ramp, step},
                       {{swish}, ramp, step},
                       {{mish}, ramp, step},
                       {{hard_swish}, ramp, step},
                       {{softplus}, ramp, step},
                       {{relu}, ramp, step},
                       {{leaky_relu, 0}, ramp, step},
                       {{bounded_relu}, ramp, step},
                       {{elu, 2}, {-2, infinity}, step},
                       {{sigmoid}, step, flat},
                       {{hard_sigmoid, 0.25f, 0.5f}, step, flat},
                       {{tanh}, {-1, 1}, flat},
                       {{erf}, {-1, 1}, flat},
                       {{exp}, ramp, ramp},
                       {{reciprocal}, flat, flat},
                       {{abs}, {infinity, infinity}, {-1, 1}},
                       {{clamp, {}, {}, -1, 1}, {-1, 1}, flat}};
  for (const auto& layout_of : arrangements()) {
    const guarded_tensor src = filled(layout_of({2, 8}), {-infinity, infinity}), ones = filled(src.layout(), {1});
    for (auto [of, values, gradients] : cases) {
      const guarded_tensor dst(src.layout()), diff_src(src.layout());
      of.use_dst = false;
      dnn::unary({}, of, src.view(), dst.view());
      dnn::unary_backward({}, of, src.view(), ones.view(), diff_src.view());
      EXPECT_TRUE(repeats(dst, values)) << static_cast<int>(of.function);
      EXPECT_TRUE(repeats(diff_src, gradients)) << static_cast<int>(of.function);
    }
  }
}

TEST(extreme_functions, reach_them_after_a_product_too) {
  using enum dnn::activation_function;
  for (const data_type type : float_types) {
    for (const auto activation : {relu, gelu_erf, gelu_tanh, swish}) {
      const guarded_tensor ones = filled({type, {16, 16}}, {1}), dst(ones.layout());
      dnn::matmul({}, {.activation = activation},
                  {ones.view(), ones.view(), dst.view(), filled({f32, {16}}, {-infinity, infinity}).view()});
      EXPECT_TRUE(repeats(dst, {0, infinity}));
    }
  }
}

TEST(extreme_scales, come_back_as_the_nearest_finite_value) {
  const auto round_trip = [](const doubles& values, data_type type) {
    const guarded_tensor codes({type, {std::ssize(values)}}), scale({f16, {1}}), back = floats(codes.layout().shape());
    dnn::quantize_to_fit({}, {}, floats(codes.layout().shape(), values).view(), codes.view(), scale.view());
    dnn::dequantize({}, {}, codes.view(), back.view(), scale.view());
    return back.read();
  };
  EXPECT_EQ(round_trip({1e7, 0}, s8), (doubles{127 * 65504, 0}));
  EXPECT_NEAR(round_trip({1e-5}, f8_e4m3)[0], 1e-5, 1e-5 / 16);
  EXPECT_NEAR(round_trip({1e-5}, s8)[0], 1e-5, 1e-7);
  EXPECT_EQ(round_trip({0, 0}, s8), (doubles{0, 0}));
}

TEST(extreme_resampling, places_outputs_by_the_scale_that_is_given) {
  dnn::interpolate_attributes attributes{.mode = dnn::interpolation::linear, .scales = {0.6f}};
  const guarded_tensor src = floats({1, 4, 1}, {1, 2, 3, 4}), dst = floats({1, 2, 1});
  dnn::interpolate({}, attributes, src.view(), dst.view());
  EXPECT_TRUE(repeats(dst, {4.0 / 3, 3}));
  attributes.recompute_scales = true;
  dnn::interpolate({}, attributes, src.view(), dst.view());
  EXPECT_TRUE(repeats(dst, {1.5, 3.5}));
}

TEST(extreme_resampling, reaches_the_extent_that_a_ratio_stands_for) {
  for (std::int64_t in = 1; in < 3000; ++in) {
    for (const std::int64_t out : {1, 224, 299, 1000}) {
      const auto scale = static_cast<float>(static_cast<double>(out) / static_cast<double>(in));
      ASSERT_EQ(dnn::interpolate_shape({.scales = {scale}}, {1, in, 1})[1], out) << in;
    }
  }
}

}  // namespace
}  // namespace gantry::test
