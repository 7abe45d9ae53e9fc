#include <gantry/dnn.hpp>

#include "tests/support/guarded_tensor.hpp"

namespace gantry::test {
namespace {

struct linear_case {
  data_type type, weights;
  std::int64_t m, n, k;
  bool has_norm = false, swiglu = false, has_residual = false;
  bool is_one_launch = true;
  int offset = 0;
  double magnitude = 1;
};

/// Each term's input is rounded once after the norm, and a general kernel rounds each 4-bit weight times its scale.
testing::AssertionResult is_right(const linear_case& given) {
  const auto& [type, weight_type, m, n, k, has_norm, swiglu, has_residual, is_one_launch, offset, magnitude] = given;
  const bool has_4_bits = bits_of(weight_type) == 4;
  const std::int64_t rows = swiglu ? 2 * n : n;
  const auto src = guarded_tensor::random({type, {m, k}, {k + 8, 1}}, -magnitude, magnitude, 1, offset);
  const auto weights =
      guarded_tensor::random({weight_type, {rows, k}, {k + 32, 1}}, has_4_bits ? -6 : -0.1, has_4_bits ? 6 : 0.1, 2);
  const auto gamma = guarded_tensor::random({type, {k}}, 0.5, 1.5, 3),
             scales = guarded_tensor::random({type, {rows, (k + 127) / 128}}, 0.01, 0.03, 4);
  const tensor_layout of_dst(has_norm && !swiglu ? data_type::f32 : type, {m, n}, {n + 3, 1});
  const guarded_tensor dst = has_residual ? guarded_tensor::random(of_dst, -1, 1, 5) : guarded_tensor(of_dst);

  const auto when = [](bool is_given, const guarded_tensor& tensor) {
    return is_given ? std::optional<const_tensor_view>(tensor.view()) : std::nullopt;
  };
  const dnn::linear_attributes attributes{
      .swiglu = swiglu, .block_size = has_4_bits ? 128 : 0, .constant_weights = has_norm};
  const dnn::linear_op::tensors tensors{
      src.view(), weights.view(), dst.view(), when(has_norm, gamma), when(has_residual, dst), when(has_4_bits, scales)};
  dnn::linear({}, attributes, tensors);
  const dnn::linear_plan plan(attributes, detail::map_fields<dnn::linear_op::layouts>(tensors, detail::to_layout()));
  const bool is_fused = plan.launches().at(0).kernel.find("few_rows") != std::string::npos;
  const bool surely_fits = m <= 2 || capabilities().max_shared_bytes > 160 << 10;
  if (surely_fits && is_fused != is_one_launch)
    return testing::AssertionFailure() << "it starts with " << plan.launches()[0].kernel;

  std::vector<expectation> expected;
  for (std::int64_t row = 0; row < m; ++row) {
    std::vector<double> x(k);
    double squares = 0;
    for (std::int64_t i = 0; i < k; ++i) squares += std::pow(x[i] = src[{row, i}], 2);
    for (std::int64_t i = 0; has_norm && i < k; ++i)
      x[i] *= gamma[{i}] / std::sqrt(squares / static_cast<double>(k) + 1e-5);
    const auto product = [&](std::int64_t output) {
      double sum = 0, term_squares = 0;
      for (std::int64_t i = 0; i < k; ++i) {
        const double term = x[i] * weights[{output, i}] * (has_4_bits ? scales[{output, i / 128}] : 1);
        sum += term;
        term_squares += term * term;
      }
      const bool rounds_terms = has_norm || (has_4_bits && !is_fused);
      return expectation{
          sum, (rounds_terms ? 3 * unit_roundoff(type) : 0) * std::sqrt(term_squares) + 2e-5 * std::sqrt(term_squares)};
    };
    for (std::int64_t column = 0; column < n; ++column) {
      expectation own = product(column);
      if (swiglu) {
        const expectation up = product(n + column);
        const double gate = own.value / (1 + std::exp(-own.value));
        own = {gate * up.value, 1.1 * own.slack * std::abs(up.value) + (std::abs(gate) + own.slack) * up.slack};
      }
      expected.push_back({own.value + (has_residual ? dst[{row, column}] : 0), own.slack});
    }
  }
  return dst.matches(expected);
}

TEST(linear, takes_few_rows_in_one_launch) {
  using enum data_type;
  EXPECT_TRUE(is_right({bf16, bf16, 1, 150, 520, true}));
  EXPECT_TRUE(is_right({bf16, bf16, 1, 75, 64, true, true}));
  EXPECT_TRUE(is_right({f16, f16, 8, 17, 2568, false, false, true}));
  EXPECT_TRUE(is_right({f16, f16, 3, 9, 4104, true, true}));
  EXPECT_TRUE(is_right({bf16, bf16, 2, 16, 8, true, false, true}));
}

TEST(linear, takes_4_bit_weights_in_one_launch) {
  using enum data_type;
  EXPECT_TRUE(is_right({bf16, s4, 1, 70, 2304, true}));
  EXPECT_TRUE(is_right({f16, s4, 5, 20, 256, true, true}));
  EXPECT_TRUE(is_right({bf16, f4_e2m1, 2, 17, 512, false, false, true}));
  EXPECT_TRUE(is_right({f16, f4_e2m1, 1, 600, 256}));
}

TEST(linear, normalises_rows_whose_squares_overflow) {
  using enum data_type;
  EXPECT_TRUE(is_right({.type = bf16, .weights = bf16, .m = 2, .n = 16, .k = 40, .has_norm = true, .magnitude = 1e38}));
}

TEST(linear, takes_every_other_case_in_several_launches) {
  using enum data_type;
  EXPECT_TRUE(is_right({bf16, bf16, 1, 1, 8, false, false, false, false}));
  EXPECT_TRUE(is_right({bf16, bf16, 9, 12, 64, true, true, false, false}));
  EXPECT_TRUE(is_right({f32, f32, 2, 12, 33, true, false, true, false}));
  EXPECT_TRUE(is_right({f16, s4, 1, 12, 384, false, true, false, false}));
  EXPECT_TRUE(is_right({bf16, bf16, 1, 12, 64, true, true, false, true, /*offset=*/1}));
}

TEST(linear, names_what_is_wrong) {
  using enum data_type;
  const tensor_layout src(bf16, {1, 8}), weights(bf16, {3, 8}), dst(bf16, {1, 3});
  const auto refuses = [](const dnn::linear_attributes& attributes, const dnn::linear_op::layouts& layouts,
                          const fragments& wanted) {
    return is_refused([&] { dnn::linear_plan(attributes, layouts); }, wanted);
  };
  EXPECT_TRUE(refuses({}, {{bf16, {8}}, weights, dst}, {"linear: src has shape [8]"}));
  EXPECT_TRUE(refuses({}, {src, {bf16, {8, 3}}, dst}, {"must have [N, 8]"}));
  EXPECT_TRUE(refuses({.swiglu = true}, {src, weights, dst}, {"two halves", "3 rows"}));
  EXPECT_TRUE(refuses({}, {src, weights, dst, dst}, {"gamma has shape [1, 3]"}));
  EXPECT_TRUE(refuses({.epsilon = -1}, {src, weights, dst}, {"epsilon = -1"}));
  EXPECT_FALSE(dnn::linear_plan::supports({}, {src, {f16, {3, 8}}, dst}));
}

}  // namespace
}  // namespace gantry::test
