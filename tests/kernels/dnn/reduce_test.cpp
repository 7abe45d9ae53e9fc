#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

using enum dnn::reduce_function;

double reduced(dnn::reduce_function function, const std::vector<double>& terms) {
  double total = 0, magnitudes = 0, squares = 0, product = 1;
  for (const double x : terms) total += x, magnitudes += std::abs(x), squares += x * x, product *= x;
  const auto [least, most] = std::ranges::minmax(terms);
  const double all[] = {total, total / double(terms.size()), magnitudes, std::sqrt(squares), most, least, product};
  return all[static_cast<int>(function)];
}

void expect_reduction(dnn::reduce_function function, const dimensions& axes, const guarded_tensor& src) {
  const dimensions& shape = src.layout().shape();
  const dimensions kept = dnn::reduce_shape({function, axes, true}, shape);
  const guarded_tensor dst = floats(dnn::reduce_shape({function, axes}, shape));
  dnn::reduce({}, {function, axes}, src.view(), dst.view());

  std::vector<std::vector<double>> terms(dst.layout().element_count());
  for_each_index(shape, [&](const indices& at) {
    std::int64_t output = 0;
    for (int axis = 0; axis < shape.size(); ++axis) output = output * kept[axis] + at[axis] % kept[axis];
    terms[output].push_back(src[at]);
  });
  std::vector<expectation> expected;
  for (const auto& each : terms) {
    const double value = reduced(function, each), scale = function == sum ? reduced(l1, each) : std::abs(value) + 0.1;
    expected.push_back({value, function == max || function == min ? 0 : 4e-6 * scale});
  }
  EXPECT_TRUE(dst.matches(expected)) << static_cast<int>(function) << " of " << shape[0] << "x... over " << axes[0];
}

TEST(reduce, gives_each_function_over_any_axes) {
  for (const auto& arranged : arrangements()) {
    const auto src = guarded_tensor::random(arranged({3, 5, 16}), -1.5, 1.5, 1);
    for (const dimensions& axes : {dimensions{0}, {1}, {-1}, {2, 0}, {0, 1}, {0, 1, 2}}) {
      for (const auto function : {sum, mean, l1, l2, max, min, prod}) expect_reduction(function, axes, src);
    }
  }
}

TEST(reduce, takes_many_short_rows_of_terms) {
  for (const std::int64_t rows : {33, 64, 75})
    expect_reduction(sum, {0, 2}, guarded_tensor::random({data_type::f16, {rows, 3, 5}}, -1.5, 1.5, 1));
}

TEST(reduce, interleaves_very_many_rows_of_a_few_terms) {
  const std::int64_t rows = 2048 * capabilities().multiprocessors + 301;
  for (const auto& [function, layout] : {std::pair{sum, tensor_layout(data_type::bf16, {rows, 2})},
                                         {min, {data_type::f16, {rows, 3}, {9, 1}}},
                                         {l2, {data_type::f32, {rows, 7}}}}) {
    EXPECT_TRUE(
        mentions(dnn::reduce_plan({function, {1}}, layout, {data_type::f32, {rows}}).describe(), {"by_columns"}));
    expect_reduction(function, {1}, guarded_tensor::random(layout, -1.5, 1.5, 1, 1));
  }
}

TEST(reduce, interleaves_the_ragged_channels_of_many_small_images) {
  const std::int64_t images = 1024 * capabilities().multiprocessors / 3 + 517;
  const tensor_layout layout(data_type::bf16, {images, 9, 3});
  EXPECT_TRUE(mentions(dnn::reduce_plan({sum, {1}}, layout, {data_type::f32, {images, 3}}).describe(), {"by_columns"}));
  for (const auto function : {sum, l2}) expect_reduction(function, {1}, guarded_tensor::random(layout, -1.5, 1.5, 1));
}

TEST(reduce, takes_many_ragged_columns_in_misaligned_packs) {
  const std::int64_t columns = 1024 * capabilities().multiprocessors + 5;
  const tensor_layout layout(data_type::f16, {21, columns});
  EXPECT_TRUE(mentions(dnn::reduce_plan({sum, {0}}, layout, {data_type::f32, {columns}}).describe(), {"by_columns"}));
  for (const auto function : {sum, max})
    expect_reduction(function, {0}, guarded_tensor::random(layout, -1.5, 1.5, 1, 1));
}

TEST(reduce, takes_rows_of_16_bits_at_any_alignment) {
  for (const auto& [columns, offset] : {std::pair{128, 1}, {135, 0}, {301, 3}, {5003, 0}}) {
    const auto src = guarded_tensor::random({data_type::f16, {9, columns}}, 0.98, 1.02, 1, offset);
    for (const auto function : {sum, l2, max, min}) expect_reduction(function, {1}, src);
  }
}

TEST(reduce, takes_a_few_thousand_rows_of_whole_packs_in_one_launch) {
  const auto src = guarded_tensor::random({data_type::f32, {1200, 136}}, -1, 1, 1);
  EXPECT_EQ(dnn::reduce_plan({sum, {0}}, src.layout(), {data_type::f32, {136}}).launches().size(), 1);
  expect_reduction(sum, {0}, src);
}

TEST(reduce, cuts_long_reductions_into_parts) {
  for (const auto& [shape, axes] : {std::pair<dimensions, dimensions>{{2, 140'008}, {1}},
                                    {{9001, 24}, {0}},
                                    {{70'001}, {0}},
                                    {{300, 3, 104}, {0, 2}}}) {
    for (const data_type type : {data_type::f32, data_type::bf16}) {
      const auto src = guarded_tensor::random({type, shape}, -1, 1, 1);
      for (const auto function : {sum, l2, min}) expect_reduction(function, axes, src);
    }
  }
}

double reduction_of(dnn::reduce_function function, const std::vector<double>& terms) {
  const guarded_tensor dst = floats({}, {12345});
  dnn::reduce({}, {function, {0}}, floats({std::ssize(terms)}, terms).view(), dst.view());
  return dst.read()[0];
}

TEST(reduce, counts_every_term_once) {
  for (const int count : {0, 1, 31, 33, 63, 65, 1025}) EXPECT_EQ(reduction_of(sum, std::vector(count, 1.0)), count);
  EXPECT_EQ(reduction_of(prod, {}), 1);
}

TEST(reduce, extremes_start_from_nothing_and_let_a_nan_through) {
  EXPECT_EQ(reduction_of(max, {-3, -2}), -2);
  EXPECT_EQ(reduction_of(max, {-infinity, -infinity}), -infinity);
  EXPECT_EQ(reduction_of(min, {}), infinity);
  EXPECT_TRUE(std::isnan(reduction_of(max, {1, nan, 2})));
  EXPECT_TRUE(std::isnan(reduction_of(min, {1, nan, 2})));
}

TEST(reduce, extremes_pass_over_a_nan_on_request) {
  const guarded_tensor src = floats({2, 3}, {nan, 1, 2, nan, nan, nan}), dst = floats({2});
  dnn::reduce({}, {.function = max, .axes = {1}, .propagate_nan = false}, src.view(), dst.view());
  EXPECT_TRUE(dst.matches(exactly({2, -infinity})));
  dnn::reduce({}, {.function = min, .axes = {1}, .propagate_nan = false}, src.view(), dst.view());
  EXPECT_TRUE(dst.matches(exactly({1, infinity})));
}

TEST(reduce, keeps_axes_on_request_and_without_any_copies) {
  const guarded_tensor src = floats({2, 2}, {-1, 2, -3, 4}), kept = floats({2, 1}), copy = floats({2, 2});
  dnn::reduce({}, {l1, {1}, true}, src.view(), kept.view());
  dnn::reduce({}, {l1}, src.view(), copy.view());
  EXPECT_TRUE(kept.matches(exactly({3, 7})));
  EXPECT_TRUE(copy.matches(exactly({-1, 2, -3, 4})));
}

TEST(reduce, refuses_bad_arguments) {
  const tensor_layout src(data_type::f32, {2, 3}), two(data_type::f32, {2});
  EXPECT_TRUE(is_refused([&] { dnn::reduce_plan({sum, {2}}, src, two); }, {"reduce: one of axes = 2"}));
  EXPECT_TRUE(is_refused([&] { dnn::reduce_plan({sum, {1, -1}}, src, two); }, {"names axis 1 twice"}));
  EXPECT_TRUE(is_refused([&] { dnn::reduce_plan({sum, {0}}, src, two); }, {"dst", "[2]", "[3]"}));
}

}  // namespace
}  // namespace gantry::test
