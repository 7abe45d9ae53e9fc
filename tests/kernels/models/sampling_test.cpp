#include <numeric>

#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

/// The probability of each class, found by a sort.
std::vector<double> filtered(const std::vector<double>& logits, const dnn::sample_attributes& given) {
  std::vector<double> weights;
  weights.reserve(logits.size());
  for (const double each : logits) weights.push_back(std::exp(each / given.temperature));
  std::vector<double> sorted = weights;
  std::ranges::sort(sorted, std::greater());
  if (given.top_k > 0 && given.top_k < std::ssize(sorted))
    std::erase_if(sorted, [least = sorted[given.top_k - 1]](double each) { return each < least; });
  double left = given.top_p * std::reduce(sorted.begin(), sorted.end()), least = 0;
  for (std::size_t i = 0; i < sorted.size() && left > 0; ++i) left -= least = sorted[i];
  for (double& each : weights) each = each < least ? 0 : each;
  const double total = std::reduce(weights.begin(), weights.end());
  for (double& each : weights) each /= total;
  return weights;
}

/// Every row is the same one.
std::vector<double> drawn_from(const guarded_tensor& row, std::int64_t draws, const dnn::sample_attributes& given,
                               double step = 0) {
  const guarded_tensor dst = integers({draws}), counter = integers({1}, {step});
  const tensor_layout rows(row.layout().type(), {draws, row.layout().shape()[0]}, {0, 1});
  dnn::sample({}, given, {{row.data(), rows}, dst.view(), counter.view()});
  return dst.read();
}

TEST(sample, draws_from_what_its_filters_keep) {
  const bool is_small = capabilities().is_emulated;
  const std::array<dnn::sample_attributes, 5> filters{{{}, {0.7f, 5}, {1.5f, 0, 0.6f}, {1, 12, 0.8f}, {1, 0, 0.01f}}};
  for (int turn = 0; turn < 10; ++turn) {
    SCOPED_TRACE(turn);
    const std::int64_t classes = turn < 5   ? 50
                                 : is_small ? 3001
                                            : 128'256,
                       draws = !is_small  ? 8000
                               : turn < 5 ? 300
                                          : 60;
    std::vector<double> values = random_values(classes, turn, 2);
    for (int i = 0; i < 8; ++i) values[(classes - 1) * i / 7] = std::log(double(classes)) - 0.5 * i;
    values[1] = -infinity;
    const guarded_tensor row({float_types[turn % 3], {classes}}, values);
    const std::vector<double> wanted = filtered(row.read(), filters.at(turn % 5));
    std::vector<double> shares(classes);
    for (const double each : drawn_from(row, draws, filters.at(turn % 5))) {
      ASSERT_GT(wanted.at(std::llround(each)), 0) << each;
      shares[std::llround(each)] += 1 / double(draws);
    }
    // Kolmogorov's distance passes this bound once in 1,500 tries.
    double gap = 0;
    for (std::int64_t i = 0; i < classes; ++i)
      ASSERT_LT(std::abs(gap += shares[i] - wanted[i]), 2 / std::sqrt(double(draws)));
  }
}

TEST(sample, repeats_for_one_seed_and_step) {
  const guarded_tensor row = guarded_tensor::random({data_type::f32, {100}}, -1, 1, 1);
  const std::vector<double> first = drawn_from(row, 20, {.top_p = 0.9f, .seed = 3});
  EXPECT_EQ(drawn_from(row, 20, {.top_p = 0.9f, .seed = 3}), first);
  EXPECT_NE(drawn_from(row, 20, {.top_p = 0.9f, .seed = 4}), first);
  EXPECT_NE(drawn_from(row, 20, {.top_p = 0.9f, .seed = 3}, 1), first);
}

TEST(argmax, finds_the_first_of_the_largest_as_a_cold_sample_does) {
  for (const auto& arrange : arrangements()) {
    for (const std::int64_t classes : {9, 700, 70'001}) {
      std::vector<double> values = random_values(4 * classes, 1);
      values[classes - 1] = values[classes + 3] = values[2 * classes - 2] = values[2 * classes] = 2;
      values[2 * classes + 7] = nan;
      std::fill_n(values.begin() + 3 * classes, classes, -infinity);
      const guarded_tensor src(arrange({4, classes}), values), largest = integers({4}), drawn = integers({4});
      const guarded_tensor temperatures = floats({4}, {1, 0, 1, 1}), top_ks = integers({4}, {1, 0, 0, 0});
      dnn::argmax({}, {}, src.view(), largest.view());
      dnn::sample(
          {}, {},
          {.src = src.view(), .dst = drawn.view(), .temperatures = temperatures.view(), .top_ks = top_ks.view()});
      EXPECT_TRUE(largest.matches(exactly({double(classes - 1), 3, 7, 0})));
      EXPECT_EQ(drawn.read(), largest.read());
    }
  }
}

TEST(sample, names_what_is_wrong) {
  const tensor_layout src(data_type::f32, {3, 5}), dst(data_type::s32, {3});
  EXPECT_TRUE(is_refused([&] { dnn::sample_plan({.temperature = -1}, src, dst); }, {"sample: temperature = -1"}));
  EXPECT_TRUE(is_refused([&] { dnn::sample_plan({.top_k = -1}, src, dst); }, {"top_k = -1"}));
  EXPECT_TRUE(is_refused([&] { dnn::sample_plan({.top_p = 2}, src, dst); }, {"top_p = 2"}));
  EXPECT_TRUE(
      is_refused([&] { dnn::argmax_plan({}, {data_type::f32, {3, 0}}, dst); }, {"argmax: src has shape [3, 0]"}));
}

}  // namespace
}  // namespace gantry::test
