#include "tests/kernels/dnn/row_cases.hpp"
#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

constexpr dnn::layer_norm_attributes plain{.use_affine = false, .keep_stats = false};

TEST(layer_norm, is_right_on_every_route) {
  for (const row_case& shape : row_cases()) {
    // A large beta keeps the outputs, and so their slack, away from 0.
    const data_type affine_type = shape.columns / 8 % 2 == 1 ? data_type::f32 : shape.type;
    const auto gamma = guarded_tensor::random({affine_type, {shape.columns}}, -1, 1, 2);
    const auto beta = guarded_tensor::random(gamma.layout(), 3, 4, 3);
    const guarded_tensor mean = floats({shape.rows}), variance = floats({shape.rows});
    const std::vector<double> gains = gamma.read(), biases = beta.read();
    std::vector<expectation> means, variances;
    expect_rows(
        shape, 3, 2e-6,
        [&](const auto& src, const auto& dst) {
          dnn::layer_norm({}, {.epsilon = 0.25f}, {src, dst, gamma.view(), beta.view(), mean.view(), variance.view()});
        },
        [&](std::vector<double>& row) {
          const moments of(row);
          means.push_back({of.mean, 2e-6});
          variances.push_back({of.variance, 1e-5});
          for (std::int64_t i = 0; i < shape.columns; ++i)
            row[i] = (row[i] - of.mean) / std::sqrt(of.variance + 0.25) * gains[i] + biases[i];
        });
    EXPECT_TRUE(mean.matches(means)) << shape.columns;
    EXPECT_TRUE(variance.matches(variances)) << shape.columns;
  }
}

TEST(layer_norm, loses_nothing_to_a_large_mean) {
  const guarded_tensor x = floats({3}, {10000, 10001, 10002});
  dnn::layer_norm({}, plain, {x.view(), x.view()});
  EXPECT_TRUE(x.matches({{-1.2247357, 1e-6}, {0, 1e-6}, {1.2247357, 1e-6}}));
}

TEST(layer_norm, gives_beta_for_a_constant_row_of_several_axes) {
  const guarded_tensor x = floats({1, 5, 200}, std::vector(1000, 0.1));
  const auto gamma = guarded_tensor::random({data_type::bf16, {5, 200}}, -1, 1, 1);
  const auto beta = guarded_tensor::random(scattered_layout(data_type::f32, {5, 200}), -1, 1, 2);
  dnn::layer_norm({}, {.begin_norm_axis = 1, .keep_stats = false}, {x.view(), x.view(), gamma.view(), beta.view()});
  EXPECT_TRUE(x.matches(exactly(beta.read())));
}

TEST(layer_norm, refuses_operands_that_its_attributes_do_not_ask_for) {
  const tensor_layout rows(data_type::f32, {2, 3}), three(data_type::f32, {3});
  EXPECT_TRUE(is_refused([&] { dnn::layer_norm_plan({}, {rows, rows}); }, {"gamma is missing", "use_affine = true"}));
  EXPECT_TRUE(is_refused([&] { dnn::layer_norm_plan(plain, {rows, rows, three}); }, {"gamma is given"}));
  EXPECT_TRUE(is_refused([&] { dnn::layer_norm_plan({}, {rows, rows, three, three, three, three}); },
                         {"layer_norm: mean has shape [3]", "[2]"}));
}

}  // namespace
}  // namespace gantry::test
