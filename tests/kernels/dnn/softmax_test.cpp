#include <algorithm>
#include <numeric>

#include "kernels/arch/common/loaded_code.hpp"
#include "tests/kernels/dnn/row_cases.hpp"

namespace gantry::test {
namespace {

constexpr double softmax_slack = 4e-6;  // Mostly the exponential's, at arguments down to -12.

void reference(std::vector<double>& row) {
  const double max = std::ranges::max(row);
  double sum = 0;
  for (double& value : row) sum += value = std::exp(value - max);
  for (double& value : row) value /= sum;
}

std::vector<double> softmax_of(const std::vector<double>& row, data_type type, dnn::softmax_mode mode = {}) {
  const guarded_array src(type, row), dst(type, std::vector<double>(row.size(), 7));
  const tensor_layout layout(type, {std::ssize(row)});
  dnn::softmax({}, {.axis = 0, .mode = mode}, {src.data(), layout}, {dst.data(), layout});
  return dst.read();
}

bool is_all_nan(const std::vector<double>& row) {
  return std::ranges::all_of(row, [](double value) { return std::isnan(value); });
}

TEST(softmax, is_right_on_every_route) {
  for (const row_case& shape : row_cases()) {
    expect_rows(
        shape, 6, softmax_slack, [](const auto& src, const auto& dst) { dnn::softmax({}, {}, src, dst); }, reference);
  }
}

TEST(softmax, takes_many_rows_of_a_few_elements) {
  const std::int64_t rows = 1024 * capabilities().multiprocessors + 131;
  for (const auto& [type, columns] : {std::pair{data_type::bf16, 2L}, {data_type::f32, 3L}, {data_type::f16, 4L}}) {
    const auto src = guarded_tensor::random({type, {rows, columns}}, -6, 6, 1);
    const guarded_tensor dst(src.layout()), diff_src(src.layout());
    EXPECT_TRUE(mentions(dnn::softmax_plan({}, src.layout(), src.layout()).describe(), {"short_rows"}));
    dnn::softmax({}, {}, src.view(), dst.view());
    dnn::softmax_backward({}, {}, dst.view(), src.view(), diff_src.view());

    const std::vector<double> x = src.read(), y = dst.read();
    std::vector<expectation> of_dst, of_diff;
    for (auto first = 0L; first < rows * columns; first += columns) {
      std::vector<double> row(x.begin() + first, x.begin() + first + columns);
      const double total = std::inner_product(row.begin(), row.end(), y.begin() + first, 0.0);
      for (auto i = first; i < first + columns; ++i) of_diff.push_back({y[i] * (x[i] - total), 2e-6});
      reference(row);
      for (const double weight : row) of_dst.push_back({weight, softmax_slack * weight});
    }
    EXPECT_TRUE(dst.matches(of_dst));
    EXPECT_TRUE(diff_src.matches(of_diff));
  }
}

TEST(softmax, does_not_overflow) {
  for (const data_type type : float_types) {
    EXPECT_EQ(softmax_of({1000, 1000}, type), (std::vector{0.5, 0.5}));
    EXPECT_EQ(softmax_of(std::vector(8, -60000.0), type), std::vector(8, 0.125));
  }
  EXPECT_EQ(softmax_of({3e38, -3e38, 3e38, 0}, data_type::f32), (std::vector{0.5, 0.0, 0.5, 0.0}));
}

TEST(softmax, follows_its_rules_for_infinities_and_nan) {
  for (const data_type type : float_types) {
    for (const std::size_t length : {2, 8, 4099, 72'000}) {
      SCOPED_TRACE(testing::Message() << name_of(type) << ' ' << length);
      std::vector<double> row(length, -infinity), zeros(length, 0);
      EXPECT_TRUE(is_all_nan(softmax_of(row, type)));
      EXPECT_EQ(softmax_of(row, type, dnn::softmax_mode::inf_as_zero), zeros);
      row.back() = 0;
      zeros.back() = 1;
      EXPECT_EQ(softmax_of(row, type), zeros);
      row.front() = nan;
      EXPECT_TRUE(is_all_nan(softmax_of(row, type, dnn::softmax_mode::inf_as_zero)));
    }
  }
}

TEST(softmax, takes_any_axis_strides_and_pair_of_types) {
  const std::vector<std::int64_t> shape{3, 4, 5}, from{20, 5, 1}, to{1, 3, 12};
  const guarded_array src(data_type::f16, random_values(60, 1, 4));
  for (const int axis : {0, 1, 2}) {
    const auto dst = guarded_array::poisoned(data_type::f32, 60);
    dnn::softmax({}, {.axis = axis - 3}, {static_cast<const f16*>(src.data()), shape},
                 {static_cast<float*>(dst.data()), shape, to});
    std::vector<expectation> expected(60);
    for (std::int64_t i = 0; i < 60; ++i) {
      const std::int64_t index[] = {i / 20, i / 5 % 4, i % 5};
      double sum = 0;
      for (std::int64_t j = 0; j < shape[axis]; ++j) sum += std::exp(src[i + (j - index[axis]) * from[axis]]);
      expected[index[0] + 3 * index[1] + 12 * index[2]] = {std::exp(src[i]) / sum,
                                                           std::exp(src[i]) / sum * softmax_slack};
    }
    EXPECT_TRUE(dst.matches(expected)) << "axis " << axis;
  }
}

TEST(softmax, holds_a_long_row_across_a_cluster_where_there_are_any) {
  const tensor_layout layout(data_type::bf16, {2048, 131'072});
  const launch_report report = dnn::softmax_plan({}, layout, layout).launches().at(0);
  EXPECT_TRUE(mentions(report.kernel, {"vectorized_access"}));
  EXPECT_EQ(report.find("cluster")->value != "1", detail::usable_cluster_size(capabilities()) > 1);
}

TEST(softmax, fills_the_device_with_one_very_long_row) {
  const tensor_layout layout(data_type::bf16, {1, 1 << 24});
  const launch_report report = dnn::softmax_plan({}, layout, layout).launches().at(0);
  EXPECT_GE(blocks_of(report), capabilities().multiprocessors);
  EXPECT_EQ(dnn::softmax_plan({}, {layout, layout}, {.workspace_limit = 0}).launches().size(), 1);
}

TEST(softmax, of_an_empty_tensor_succeeds) {
  for (const tensor_layout& empty : {tensor_layout(data_type::f32, {0, 5}), tensor_layout(data_type::f32, {5, 0})}) {
    const dnn::softmax_plan plan({}, empty, empty);
    plan.run({}, nullptr, nullptr);
    EXPECT_TRUE(plan.launches().empty());
  }
}

TEST(softmax, refuses_bad_arguments) {
  const tensor_layout two_by_three(data_type::f32, {2, 3});
  const auto refuses = [&](dnn::softmax_attributes attributes, const tensor_layout& dst, const fragments& wanted) {
    return is_refused([&] { dnn::softmax_plan(attributes, two_by_three, dst).run({}, nullptr, nullptr); }, wanted);
  };
  EXPECT_TRUE(refuses({.axis = 2}, two_by_three, {"softmax: axis = 2", "-2 to 1"}));
  EXPECT_TRUE(refuses({.mode = dnn::softmax_mode{5}}, two_by_three, {"mode = 5"}));
  EXPECT_TRUE(refuses({}, {data_type::f32, {3, 2}}, {"dst has shape [3, 2]", "[2, 3]"}));
  EXPECT_TRUE(refuses({}, {data_type::f32, {2, 3}, {2, 1}}, {"dst has strides [2, 1]", "overlap"}));
  EXPECT_TRUE(refuses({}, two_by_three, {"src is null"}));
}

TEST(log_softmax, is_right_on_every_route) {
  for (const row_case& shape : row_cases()) {
    if (shape.columns < 31) continue;  // Whose outputs may be too near 0 for a relative softmax_slack.
    expect_rows(
        shape, 1, 2e-6, [](const auto& src, const auto& dst) { dnn::log_softmax({}, {}, src, dst); },
        [](std::vector<double>& row) {
          double sum = 0;
          for (const double value : row) sum += std::exp(value);
          for (double& value : row) value -= std::log(sum);
        });
  }
}

TEST(log_softmax, keeps_what_softmax_would_lose) {
  const buffer x(std::vector{1000.0f, 0.0f, -INFINITY});
  dnn::log_softmax({}, {}, {x.data(), {3}}, {x.data(), {3}});
  EXPECT_EQ(x.to_host(), std::vector({0.0f, -1000.0f, -INFINITY}));
}

}  // namespace
}  // namespace gantry::test
