#include <numbers>

#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

using dnn::unary_function;

struct unary_case {
  dnn::unary_attributes attributes;
  double (*formula)(double);
  double lowest = -4;
};

std::vector<unary_case> unary_cases() {
  using enum unary_function;
  using std::numbers::pi;
  return {
      {{abs}, [](double x) { return std::abs(x); }},
      {{.function = clamp, .min = -1, .max = 2}, [](double x) { return std::clamp(x, -1.0, 2.0); }},
      {{elu, 0.5f}, [](double x) { return x < 0 ? std::expm1(x) / 2 : x; }},
      {{exp}, [](double x) { return std::exp(x); }},
      {{gelu_erf}, [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
      {{gelu_tanh}, [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x))); }},
      {{hard_sigmoid, 0.25f, 0.5f}, [](double x) { return std::clamp(x / 4 + 0.5, 0.0, 1.0); }},
      {{hard_swish}, [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }},
      {{leaky_relu, 0.125f}, [](double x) { return x < 0 ? x / 8 : x; }},
      {{log}, [](double x) { return std::log(x); }, 0.1},
      {{mish}, [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }},
      {{.function = pow, .beta = 1.5f}, [](double x) { return std::pow(x, 1.5); }, 0.1},
      {{reciprocal}, [](double x) { return 1 / x; }, 0.1},
      {{relu}, [](double x) { return std::max(x, 0.0); }},
      {{round}, [](double x) { return std::nearbyint(x); }},
      {{sigmoid}, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {{softplus}, [](double x) { return std::log1p(std::exp(x)); }},
      {{.function = softplus, .beta = -2}, [](double x) { return std::log1p(std::exp(-2 * x)) / -2; }},
      {{sqrt}, [](double x) { return std::sqrt(x); }, 0.1},
      {{square}, [](double x) { return x * x; }},
      {{swish, 2}, [](double x) { return x / (1 + std::exp(-2 * x)); }},
      {{tanh}, [](double x) { return std::tanh(x); }},
      {{ceil}, [](double x) { return std::ceil(x); }},
      {{floor}, [](double x) { return std::floor(x); }},
      {{negate}, [](double x) { return -x; }},
      {{erf}, [](double x) { return std::erf(x); }},
      {{rsqrt}, [](double x) { return 1 / std::sqrt(x); }, 0.1},
      {{sin}, [](double x) { return std::sin(x); }},
      {{tan}, [](double x) { return std::tan(x); }, 1.8}};
}

expectation near(double value, double slack = 2e-6) { return {value, slack * (1 + std::abs(value))}; }

TEST(unary, gives_each_function) {
  for (const auto& arranged : arrangements()) {
    for (const unary_case& each : unary_cases()) {
      const auto src = guarded_tensor::random(arranged({5, 24}), each.lowest, 4, 1);
      const guarded_tensor dst(src.layout());
      dnn::unary({}, each.attributes, src.view(), dst.view());
      EXPECT_TRUE(dst.matches(expected_over({5, 24}, [&](const indices& at) { return near(each.formula(src[at])); })))
          << static_cast<int>(each.attributes.function);
    }
  }
}

TEST(unary, lets_a_nan_through_and_works_in_place) {
  for (const unary_case& each : unary_cases()) {
    const guarded_tensor both = floats({2}, {nan, 1});
    dnn::unary({}, each.attributes, both.view(), both.view());
    EXPECT_TRUE(both.matches({{nan}, near(each.formula(1))})) << static_cast<int>(each.attributes.function);
  }
}

TEST(unary, backward_is_the_slope_of_the_formula) {
  using enum unary_function;
  for (unary_case each : unary_cases()) {
    const auto src = guarded_tensor::random({data_type::f32, {120}}, each.lowest, 4, 1);
    const auto diff_dst = guarded_tensor::random(src.layout(), -1, 1, 2);
    std::vector<double> results = src.read();
    for (double& x : results) x = each.formula(x);
    const guarded_tensor dst(src.layout(), results);
    const auto expected = expected_over({120}, [&](const indices& at) {
      return near(diff_dst[at] * (each.formula(src[at] + 1e-6) - each.formula(src[at] - 1e-6)) / 2e-6, 5e-6);
    });
    const bool takes_dst =
        std::ranges::count(std::array{clamp, elu, relu, sigmoid, sqrt, tanh}, each.attributes.function) > 0;
    for (const bool use_dst : {false, true}) {
      const guarded_tensor diff_src(src.layout());
      each.attributes.use_dst = use_dst;
      dnn::unary_backward({}, each.attributes, (use_dst && takes_dst ? dst : src).view(), diff_dst.view(),
                          diff_src.view());
      EXPECT_TRUE(diff_src.matches(expected)) << static_cast<int>(each.attributes.function) << ' ' << use_dst;
    }
  }
}

TEST(unary, refuses_bad_arguments) {
  using enum unary_function;
  const tensor_layout six(data_type::f32, {6});
  const auto planning = [&](const dnn::unary_attributes& given) { return [=] { dnn::unary_plan(given, six, six); }; };
  EXPECT_TRUE(is_refused(planning({elu}), {"unary: elu needs alpha"}));
  EXPECT_TRUE(is_refused(planning({relu, 0.5f}), {"alpha = 0.5", "relu takes none"}));
  EXPECT_TRUE(is_refused(planning({.function = clamp, .min = 2, .max = 1}), {"min = 2", "max = 1"}));
  EXPECT_TRUE(is_refused(planning({.function = softplus, .beta = 0}), {"beta = 0"}));
  EXPECT_TRUE(is_refused([&] { dnn::unary_plan({}, six, {data_type::f32, {7}}); }, {"dst", "[7]", "[6]"}));
  EXPECT_TRUE(is_refused([&] { dnn::unary_plan({}, six, six).run({}, nullptr, nullptr); }, {"is null"}));
}

double binary_formula(dnn::binary_function function, double a, double b) {
  const double all[] = {
      a + b,     a - b,          a * b,          a / b,         std::max(a, b), std::min(a, b), (a - b) * (a - b),
      a + b * b, double(a == b), double(a != b), double(a > b), double(a >= b), double(a < b),  double(a <= b)};
  return all[static_cast<int>(function)];
}

/// Quarters from 1/4 to 2, so that some are equal.
guarded_tensor quarters(const tensor_layout& layout, unsigned seed) {
  std::vector<double> values = random_values(layout.element_count(), seed, 4);
  for (double& value : values) value = std::ceil(value + 4) / 4;
  return guarded_tensor(layout, values);
}

TEST(binary, gives_each_function_of_broadcast_inputs) {
  using enum dnn::binary_function;
  const std::pair<dimensions, dimensions> shapes[] = {
      {{3, 16}, {3, 16}}, {{2, 3, 16}, {16}}, {{2, 1, 8}, {3, 1}},      {{}, {3, 5}},
      {{0, 8}, {8}},      {{33, 3}, {3}},     {{43, 2, 5}, {43, 1, 1}}, {{64, 9}, {64, 1}}};
  for (const auto& arranged : arrangements()) {
    for (const auto& [first, second] : shapes) {
      const guarded_tensor a = quarters(arranged(first), 1), b = quarters(arranged(second), 2);
      const dimensions shape = dnn::broadcast_shape(first, second);
      for (const auto function : {add, subtract, multiply, divide, maximum, minimum, squared_difference, add_square,
                                  equal, not_equal, greater, greater_equal, less, less_equal}) {
        const guarded_tensor dst(function >= equal ? tensor_layout(data_type::u8, shape) : arranged(shape));
        dnn::binary({}, {function}, a.view(), b.view(), dst.view());
        EXPECT_TRUE(dst.matches(expected_over(shape, [&](const indices& at) {
          return expectation{binary_formula(function, a[at], b[at]), function == divide ? 1e-6 : 0};
        }))) << static_cast<int>(function);
      }
    }
  }
}

TEST(binary, takes_dense_inputs_at_any_alignment) {
  for (const data_type type : float_types) {
    for (const int offset : {1, 2, 3}) {
      const auto first = guarded_tensor::random({type, {4999}}, -4, 4, 1, offset),
                 second = guarded_tensor::random(first.layout(), -4, 4, 2, offset - 1);
      const guarded_tensor dst(first.layout());
      dnn::binary({}, {dnn::binary_function::subtract}, first.view(), second.view(), dst.view());
      EXPECT_TRUE(dst.matches(expected_over({4999}, [&](const indices& at) { return near(first[at] - second[at]); })));
    }
  }
}

TEST(binary, logic_takes_any_byte_but_0_for_true) {
  const tensor_layout four(data_type::u8, {4});
  const guarded_tensor a(four, {0, 0, 7, 1}), b(four, {0, 255, 0, 2}), dst(four);
  dnn::binary({}, {dnn::binary_function::logical_and}, a.view(), b.view(), dst.view());
  EXPECT_TRUE(dst.matches(exactly({0, 0, 0, 1})));
  dnn::binary({}, {dnn::binary_function::logical_or}, a.view(), b.view(), dst.view());
  EXPECT_TRUE(dst.matches(exactly({0, 1, 1, 1})));
  dnn::unary({}, {unary_function::logical_not}, a.view(), dst.view());
  EXPECT_TRUE(dst.matches(exactly({1, 1, 0, 0})));
  EXPECT_TRUE(
      is_refused([&] { dnn::unary_backward_plan({unary_function::logical_not}, four, four, four); }, {"no gradient"}));
}

TEST(binary, extremes_let_a_nan_through) {
  for (const auto function : {dnn::binary_function::maximum, dnn::binary_function::minimum}) {
    const guarded_tensor dst = floats({3}, {0, 0, 0});
    dnn::binary({}, {function}, floats({3}, {nan, 1, 2}).view(), floats({3}, {1, nan, 2}).view(), dst.view());
    EXPECT_TRUE(dst.matches(exactly({nan, nan, 2})));
  }
}

TEST(binary, refuses_shapes_that_do_not_fit) {
  const tensor_layout wide(data_type::f32, {2, 3}), three(data_type::f32, {3}), two(data_type::f32, {2});
  EXPECT_TRUE(is_refused([&] { dnn::binary_plan({}, wide, two, wide); }, {"[2, 3]", "[2]"}));
  EXPECT_TRUE(is_refused([&] { dnn::binary_plan({.auto_broadcast = dnn::broadcast_rule::none}, wide, three, wide); },
                         {"auto_broadcast", "[2, 3]", "[3]"}));
}

TEST(select, takes_either_input_and_nothing_of_the_other) {
  const guarded_tensor cond({data_type::u8, {2, 1}}, {2, 0}), dst = floats({2, 2});
  dnn::select({}, {}, cond.view(), floats({2, 2}, {1, 2, nan, nan}).view(), floats({}, {7}).view(), dst.view());
  EXPECT_TRUE(dst.matches(exactly({1, 2, 7, 7})));
}

TEST(per_channel, bias_and_slope_follow_the_data_format) {
  const dimensions shape{3, 8, 5, 16};
  for (const auto& arranged : arrangements()) {
    for (const auto& [format, axis] : {std::pair{dnn::data_format::ncx, 1}, {dnn::data_format::nxc, 3}}) {
      const auto src = guarded_tensor::random(arranged(shape), -1, 1, 1);
      const auto diff_dst = guarded_tensor::random(arranged(shape), -1, 1, 2);
      const auto numbers = guarded_tensor::random(arranged({shape[axis]}), -1, 1, 3);
      const guarded_tensor biased(src.layout()), sloped(src.layout()), diff_src(src.layout());
      const guarded_tensor diff_bias(numbers.layout()), diff_slope(numbers.layout());
      dnn::bias_add({}, {format}, src.view(), numbers.view(), biased.view());
      dnn::bias_add_backward({}, {format}, diff_dst.view(), diff_bias.view());
      dnn::prelu({}, {format}, src.view(), numbers.view(), sloped.view());
      dnn::prelu_backward({}, {format}, src.view(), numbers.view(), diff_dst.view(), diff_src.view(),
                          diff_slope.view());

      std::vector<expectation> of_biased, of_sloped, of_diff_src;
      std::vector<expectation> of_diff_bias(shape[axis], {0, 1e-5}), of_diff_slope = of_diff_bias;
      for_each_index(shape, [&](const indices& at) {
        const double number = numbers[{at[axis]}], slope = src[at] > 0 ? 1 : number;
        of_biased.push_back(near(src[at] + number));
        of_sloped.push_back(near(src[at] * slope));
        of_diff_src.push_back(near(diff_dst[at] * slope));
        of_diff_bias[at[axis]].value += diff_dst[at];
        of_diff_slope[at[axis]].value += diff_dst[at] * std::min(src[at], 0.0);
      });
      EXPECT_TRUE(biased.matches(of_biased));
      EXPECT_TRUE(sloped.matches(of_sloped));
      EXPECT_TRUE(diff_src.matches(of_diff_src));
      EXPECT_TRUE(diff_bias.matches(of_diff_bias));
      EXPECT_TRUE(diff_slope.matches(of_diff_slope));
    }
  }
}

TEST(per_channel, a_slope_may_follow_the_last_axis_instead) {
  const guarded_tensor src = floats({1, 2, 2}, {-1, -1, -1, -1}), slope = floats({2}, {1, 2}), dst = floats({1, 2, 2});
  dnn::prelu({}, {dnn::data_format::ncx, false}, src.view(), slope.view(), dst.view());
  EXPECT_TRUE(dst.matches(exactly({-1, -2, -1, -2})));
  EXPECT_TRUE(is_refused([&] { dnn::bias_add_plan({}, src.layout(), {data_type::f32, {3}}, dst.layout()); },
                         {"bias_add: bias has shape [3]", "[2]"}));
}

}  // namespace
}  // namespace gantry::test
