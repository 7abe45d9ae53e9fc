// Every pointwise mode against its formula.
#include <numbers>

#include "tests/bindings/backend/test_graph.hpp"

namespace gantry::test {
namespace {

using formula = double (*)(double);

struct unary_mode {
  gantryPointwiseMode_t forward;
  formula of;
  bool has_backward = false;  ///< It is then the mode before.
  settings numbers{};
  bool is_for_positives = false;
};

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

std::vector<unary_mode> unary_modes() {
  using std::numbers::pi;
  return {{GANTRY_POINTWISE_ABS, [](double x) { return std::abs(x); }},
          {GANTRY_POINTWISE_CEIL, [](double x) { return std::ceil(x); }},
          {GANTRY_POINTWISE_ELU_FWD, [](double x) { return x < 0 ? std::expm1(x) : x; }, true},
          {GANTRY_POINTWISE_ELU_FWD, [](double x) { return x < 0 ? 3 * std::expm1(x) : x; }, true, {{ALPHA, 3}}},
          {GANTRY_POINTWISE_ERF, [](double x) { return std::erf(x); }},
          {GANTRY_POINTWISE_EXP, [](double x) { return std::exp(x); }},
          {GANTRY_POINTWISE_FLOOR, [](double x) { return std::floor(x); }},
          {GANTRY_POINTWISE_GELU_APPROX_TANH_FWD,
           [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x))); }, true},
          {GANTRY_POINTWISE_GELU_FWD, [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }, true},
          {GANTRY_POINTWISE_IDENTITY, [](double x) { return x; }},
          {GANTRY_POINTWISE_LOG, [](double x) { return std::log(x); }, false, {}, true},
          {GANTRY_POINTWISE_NEG, [](double x) { return -x; }},
          {GANTRY_POINTWISE_RECIPROCAL, [](double x) { return 1 / x; }},
          {GANTRY_POINTWISE_RELU_FWD, [](double x) { return std::max(x, 0.0); }, true},
          {GANTRY_POINTWISE_RELU_FWD, [](double x) { return x < 0 ? x / 4 : x; }, true, {{ALPHA, 0.25}}},
          {GANTRY_POINTWISE_RELU_FWD, [](double x) { return std::clamp(x, 0.0, 1.0); }, true, {{UPPER, 1}}},
          {GANTRY_POINTWISE_RELU_FWD, [](double x) { return std::max(x, -1.0); }, true, {{LOWER, -1}}},
          {GANTRY_POINTWISE_RSQRT, [](double x) { return 1 / std::sqrt(x); }, false, {}, true},
          {GANTRY_POINTWISE_SIGMOID_FWD, logistic, true},
          {GANTRY_POINTWISE_SIN, [](double x) { return std::sin(x); }},
          {GANTRY_POINTWISE_SOFTPLUS_FWD, [](double x) { return std::log1p(std::exp(2 * x)) / 2; }, true, {{BETA, 2}}},
          {GANTRY_POINTWISE_SQRT, [](double x) { return std::sqrt(x); }, false, {}, true},
          {GANTRY_POINTWISE_SWISH_FWD, [](double x) { return x * logistic(x); }, true},
          {GANTRY_POINTWISE_TAN, [](double x) { return std::tan(x); }},
          {GANTRY_POINTWISE_TANH_FWD, [](double x) { return std::tanh(x); }, true},
          {GANTRY_POINTWISE_HARD_SIGMOID_FWD_EXT,
           [](double x) { return std::clamp(x / 4 + 0.5, 0.0, 1.0); },
           true,
           {{ALPHA, 0.25}, {BETA, 0.5}}},
          {GANTRY_POINTWISE_HARD_SWISH_FWD_EXT, [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }, true},
          {GANTRY_POINTWISE_MISH_FWD_EXT, [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }, true},
          {GANTRY_POINTWISE_POW_EXT, [](double x) { return x * x * x; }, false, {{BETA, 3}}},
          {GANTRY_POINTWISE_ROUND_EXT, [](double x) { return std::nearbyint(x); }},
          {GANTRY_POINTWISE_SQUARE_EXT, [](double x) { return x * x; }}};
}

TEST(pointwise_mode, of_one_tensor_gives_its_formula_and_its_slope) {
  for (const auto& [forward, of, has_backward, numbers, is_for_positives] : unary_modes()) {
    SCOPED_TRACE(forward);
    std::vector<double> xs{-2.5, -0.75, 0.25, 1.25, 2.25}, values, gradients;
    for (double& x : xs) {
      if (is_for_positives) x = std::abs(x);
      values.push_back(of(x));
      gradients.push_back(2 * (of(x + 1e-6) - of(x - 1e-6)) / 2e-6);
    }
    test_graph g;
    const tensor_id x = g.input({5}, xs), y = g.output(), dx = g.output();
    const auto add = [&, &shared = numbers](settings given) {
      given.insert(given.end(), shared.begin(), shared.end());
      g.add(GANTRY_OPERATION_POINTWISE, given);
    };
    add({{POINTWISE_MODE, forward}, {X, x}, {Y, y}});
    if (has_backward) add({{POINTWISE_MODE, forward - 1}, {X, x}, {DY, g.input({5}, {2, 2, 2, 2, 2})}, {DX, dx}});
    EXPECT_TRUE(are_close(g.result(y), values));
    if (has_backward) {
      EXPECT_TRUE(are_close(g[dx].read(), gradients));
    }
  }
}

TEST(pointwise_mode, of_two_tensors_gives_its_formula) {
  struct binary_mode {
    gantryPointwiseMode_t mode;
    std::vector<double> of_1_2_and_4_with_2;
  };
  const binary_mode modes[] = {
      {GANTRY_POINTWISE_ADD, {3, 4, 6}},    {GANTRY_POINTWISE_ADD_SQUARE, {5, 6, 8}},
      {GANTRY_POINTWISE_DIV, {0.5, 1, 2}},  {GANTRY_POINTWISE_MAX, {2, 2, 4}},
      {GANTRY_POINTWISE_MIN, {1, 2, 2}},    {GANTRY_POINTWISE_MUL, {2, 4, 8}},
      {GANTRY_POINTWISE_SUB, {-1, 0, 2}},   {GANTRY_POINTWISE_SQUARED_DIFFERENCE_EXT, {1, 0, 4}},
      {GANTRY_POINTWISE_CMP_EQ, {0, 1, 0}}, {GANTRY_POINTWISE_CMP_GE, {0, 1, 1}},
      {GANTRY_POINTWISE_CMP_GT, {0, 0, 1}}, {GANTRY_POINTWISE_CMP_LE, {1, 1, 0}},
      {GANTRY_POINTWISE_CMP_LT, {1, 0, 0}}, {GANTRY_POINTWISE_CMP_NEQ, {1, 0, 1}}};
  for (const auto& [mode, expected] : modes) {
    test_graph g;
    const bool compares = mode >= GANTRY_POINTWISE_CMP_EQ && mode <= GANTRY_POINTWISE_CMP_NEQ;
    const tensor_id y = g.pointwise(g.output(compares ? data_type::u8 : data_type::f32), mode, g.input({3}, {1, 2, 4}),
                                    g.input({1}, {2}));
    EXPECT_EQ(g.result(y), expected) << mode;
  }
}

TEST(pointwise_mode, of_truths_combines_and_selects) {
  test_graph g;
  const tensor_layout four(data_type::u8, {4});
  const tensor_id a = g.input(four, {0, 0, 1, 1}), b = g.input(four, {0, 1, 0, 1});
  const tensor_id both = g.pointwise(g.between(data_type::u8), GANTRY_POINTWISE_LOGICAL_AND, a, b);
  const tensor_id either = g.pointwise(g.output(data_type::u8), GANTRY_POINTWISE_LOGICAL_OR, a, b);
  const tensor_id not_both = g.pointwise(g.between(data_type::u8), GANTRY_POINTWISE_LOGICAL_NOT, both);
  const tensor_id y = g.into(g.output(), GANTRY_OPERATION_POINTWISE,
                             {{POINTWISE_MODE, GANTRY_POINTWISE_BINARY_SELECT},
                              {T, not_both},
                              {X, g.input({4}, {1, 2, 3, 4})},
                              {B, g.input({1}, {9})}});
  EXPECT_EQ(g.result(y), (std::vector<double>{1, 2, 3, 9}));
  EXPECT_EQ(g[either].read(), (std::vector<double>{0, 1, 1, 1}));
}

TEST(pointwise_mode, generates_indices_in_any_layout) {
  test_graph g;
  const tensor_id x = g.input({2, 3, 2});
  const auto index = [&](tensor_id y, int axis) {
    return g.into(y, GANTRY_OPERATION_POINTWISE, {{POINTWISE_MODE, GANTRY_POINTWISE_GEN_INDEX}, {X, x}, {AXIS, axis}});
  };
  const tensor_id middle = index(g.stated(g.output(data_type::s32), {2, 3, 2}, {1, 3, 10}), 1),
                  last = index(g.output(data_type::bf16), -1);
  EXPECT_EQ(g.result(middle), (std::vector<double>{0, 0, 1, 1, 2, 2, 0, 0, 1, 1, 2, 2}));
  EXPECT_EQ(g[last].read(), (std::vector<double>{0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1}));
}

TEST(pointwise_mode, identity_casts) {
  test_graph g;
  const tensor_id x = g.input({2}, {1.07, 1000});
  const tensor_id bounded = g.pointwise(g.output(data_type::f8_e4m3), GANTRY_POINTWISE_IDENTITY, x);
  const tensor_id unbounded = g.into(g.output(data_type::f8_e4m3), GANTRY_OPERATION_POINTWISE,
                                     {{POINTWISE_MODE, GANTRY_POINTWISE_IDENTITY}, {X, x}, {SATURATE, false}});
  EXPECT_EQ(g.result(bounded), (std::vector<double>{1.125, 448}));
  EXPECT_TRUE(std::isnan(g[unbounded].read()[1]));
}

}  // namespace
}  // namespace gantry::test
