#include "tests/kernels/dnn/row_cases.hpp"
#include "tests/support/reference_formats.hpp"

namespace gantry::test {
namespace {

constexpr double rms_slack = 2e-6;

void normalise(std::vector<double>& row, double epsilon) {
  double squares = 0;
  for (const double value : row) squares += value * value;
  for (double& value : row) value /= std::sqrt(squares / static_cast<double>(row.size()) + epsilon);
}

TEST(rms_norm, is_right_on_every_route) {
  for (const row_case& shape : row_cases()) {
    const guarded_array gamma(shape.type, random_values(shape.columns, 2, 2));
    const const_tensor_view weights(gamma.data(), {shape.type, {shape.columns}});
    expect_rows(
        shape, 3, rms_slack,
        [&](const auto& src, const auto& dst) { dnn::rms_norm({}, {.epsilon = 0.25f}, src, weights, dst); },
        [&](std::vector<double>& row) {
          normalise(row, 0.25);
          for (std::int64_t i = 0; i < shape.columns; ++i) row[i] *= gamma[i];
        });
  }
}

TEST(rms_norm, adds_a_residual_and_keeps_the_sum_in_its_place) {
  for (const row_case& shape : {row_case{data_type::bf16, 3, 4096},
                                {data_type::bf16, 21, 128},
                                {data_type::f16, 5, 77},
                                {data_type::f32, 2, 8200},
                                {data_type::f32, 1, 300'004}}) {
    const std::int64_t size = shape.rows * shape.columns;
    const guarded_array residual(shape.type, random_values(size, 2)),
        gamma(shape.type, random_values(shape.columns, 3));
    const tensor_view stream(residual.data(), shape.layout());
    std::vector<expectation> sums;
    expect_rows(
        shape, 3, rms_slack,
        [&](const auto& src, const auto& dst) {
          dnn::residual_rms_norm({}, {}, {src, stream, dst, {{gamma.data(), {shape.type, {shape.columns}}}}, stream});
        },
        [&](std::vector<double>& row) {
          for (double& value : row)
            sums.push_back({value = rounded(shape.type, float(value + residual[std::ssize(sums)]))});
          normalise(row, 1e-5f);
          for (std::int64_t i = 0; i < shape.columns; ++i) row[i] *= gamma[i];
        });
    EXPECT_TRUE(residual.matches(sums));
  }
}

TEST(rms_norm, needs_no_gamma) {
  for (const row_case& shape :
       {row_case{data_type::bf16, 3, 4096}, {data_type::f32, 3, 77}, {data_type::f32, 65'537 * 4, 4}}) {
    expect_rows(
        shape, 0.01, rms_slack, [](const auto& src, const auto& dst) { dnn::rms_norm({}, {}, src, dst); },
        [](std::vector<double>& row) { normalise(row, 1e-5f); });
  }
}

TEST(rms_norm, squares_halves_in_f32) {
  const buffer x(std::vector(2, f16(300.0f)));
  dnn::rms_norm({}, {}, {x.data(), {2}}, {x.data(), {2}});
  for (const f16 value : x.to_host()) EXPECT_EQ(float(value), 1);
}

TEST(rms_norm, spans_several_axes_with_a_gamma_of_its_own_type_and_strides) {
  const guarded_array src(data_type::bf16, random_values(48, 1)), gamma(data_type::f32, random_values(24, 2));
  const auto dst = guarded_array::poisoned(data_type::bf16, 48);
  const tensor_layout layout(data_type::bf16, {2, 3, 8});
  dnn::rms_norm({}, {.begin_norm_axis = 1}, {src.data(), layout}, {static_cast<float*>(gamma.data()), {3, 8}, {1, 3}},
                {dst.data(), layout});

  std::vector<expectation> expected;
  for (const int first : {0, 24}) {
    std::vector<double> row(24);
    for (int i = 0; i < 24; ++i) row[i] = src[first + i];
    normalise(row, 1e-5f);
    for (int i = 0; i < 24; ++i) expected.push_back({row[i] * gamma[i / 8 + i % 8 * 3], rms_slack});
  }
  EXPECT_TRUE(dst.matches(expected));
}

TEST(rms_norm, refuses_bad_arguments) {
  const tensor_layout layout(data_type::f32, {2, 3}), three(data_type::f32, {3});
  const buffer<float> x(6);
  EXPECT_TRUE(
      is_refused([&] { dnn::rms_norm_plan({}, layout, layout, layout); }, {"rms_norm: gamma has shape [2, 3]", "[3]"}));
  EXPECT_TRUE(
      is_refused([&] { dnn::rms_norm_plan({.begin_norm_axis = -3}, layout, {}, layout); }, {"begin_norm_axis = -3"}));
  EXPECT_TRUE(is_refused([&] { dnn::rms_norm_plan({.epsilon = -1}, layout, {}, layout); }, {"epsilon = -1"}));
  EXPECT_TRUE(is_refused([&] { dnn::rms_norm_plan({.epsilon = NAN}, layout, {}, layout); }, {"epsilon = nan"}));
  EXPECT_TRUE(is_refused([&] { dnn::rms_norm_plan({}, layout, three, layout).run({}, x.data(), nullptr, x.data()); },
                         {"gamma is null"}));
  EXPECT_TRUE(is_refused([&] { dnn::rms_norm_plan({}, layout, {}, layout).run({}, x.data(), x.data(), x.data()); },
                         {"the plan has none"}));
}

}  // namespace
}  // namespace gantry::test
