// Batch norm and group norm.
#include "kernels/arch/common/loaded_code.hpp"
#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

using dnn::data_format;

struct image_case {
  tensor_layout layout;
  data_format format;
  guarded_tensor src = guarded_tensor::random(layout, 1, 5, 1);
  int axis = format == data_format::ncx ? 1 : layout.rank() - 1;
  std::int64_t channels = layout.shape()[axis];
  guarded_tensor gamma = numbers(2), beta = numbers(3);

  [[nodiscard]] guarded_tensor numbers(unsigned seed) const {
    return guarded_tensor::random({data_type::f32, {channels}}, 0.5, 1.5, seed);
  }

  [[nodiscard]] std::vector<moments> moments_by(std::int64_t count,
                                                const std::function<std::int64_t(const indices&)>& group_of) const {
    std::vector<std::vector<double>> groups(count);
    for_each_index(layout.shape(), [&](const indices& at) { groups[group_of(at)].push_back(src[at]); });
    return {groups.begin(), groups.end()};
  }

  [[nodiscard]] std::vector<moments> of_channels() const {
    return moments_by(channels, [&](const indices& at) { return at[axis]; });
  }

  [[nodiscard]] expectation normalised(const indices& at, double mean, double variance) const {
    return {(src[at] - mean) / std::sqrt(variance + 0.25) * gamma[{at[axis]}] + beta[{at[axis]}], 1e-5};
  }
};

/// One slice and many; strips that are whole and ragged; more strips than blocks.
void for_each_case(const std::function<void(const image_case&)>& check) {
  for (const auto& arranged : arrangements()) {
    for (const dimensions& shape :
         {dimensions{3, 6, 5, 24}, {2, 2100, 8}, {5, 552}, {2, 4, 3, 2, 6}, {37, 4, 6}, {3, 14, 5, 2}, {2, 6, 3012}}) {
      SCOPED_TRACE(shape[1]);
      check({arranged(shape), data_format::nxc});
      if (shape[1] < 1000) check({arranged(shape), data_format::ncx});
    }
  }
}

template <class Value>
std::vector<expectation> near_each(const std::vector<moments>& all, Value value_of) {
  return expected_over({std::ssize(all)},
                       [&](const indices& at) { return expectation{value_of(all[at[0]], at), 5e-6}; });
}

constexpr auto mean_of = [](const moments& of, const indices&) { return of.mean; };
constexpr auto variance_of = [](const moments& of, const indices&) { return of.variance; };

void expect_right_training(const image_case& given) {
  const guarded_tensor dst(given.layout), mean = floats({given.channels}), variance = floats({given.channels});
  const guarded_tensor running_mean = given.numbers(4), running_variance = given.numbers(5);
  dnn::batch_norm_training({}, {0.25f, 0.75f, given.format},
                           {given.src.view(), dst.view(), given.gamma.view(), given.beta.view(), mean.view(),
                            variance.view(), running_mean.view(), running_variance.view()});
  const std::vector<moments> all = given.of_channels();
  EXPECT_TRUE(dst.matches(expected_over(given.layout.shape(), [&](const indices& at) {
    return given.normalised(at, all[at[given.axis]].mean, all[at[given.axis]].variance);
  })));
  EXPECT_TRUE(mean.matches(near_each(all, mean_of)));
  EXPECT_TRUE(variance.matches(near_each(all, variance_of)));
  EXPECT_TRUE(running_mean.matches(
      near_each(all, [&](auto of, const auto& at) { return (3 * running_mean[at] + of.mean) / 4; })));
  EXPECT_TRUE(running_variance.matches(
      near_each(all, [&](auto of, const auto& at) { return (3 * running_variance[at] + of.variance) / 4; })));
}

TEST(batch_norm, trains_and_updates_its_running_statistics) { for_each_case(expect_right_training); }

void expect_right_inference(const image_case& given) {
  const guarded_tensor mean = given.numbers(4), variance = given.numbers(5);
  dnn::batch_norm_inference(
      {}, {.epsilon = 0.25f, .data_format = given.format},
      {given.src.view(), mean.view(), variance.view(), given.src.view(), given.gamma.view(), given.beta.view()});
  EXPECT_TRUE(given.src.matches(expected_over(given.layout.shape(), [&](const indices& at) {
    return given.normalised(at, mean[{at[given.axis]}], variance[{at[given.axis]}]);
  })));
}

TEST(batch_norm, infers_in_place_from_given_statistics) { for_each_case(expect_right_inference); }

void expect_right_gradients(const image_case& given) {
  const std::vector<moments> all = given.of_channels();
  std::vector<double> means, variances;
  for (const moments& of : all) means.push_back(of.mean), variances.push_back(of.variance);
  const auto diff_dst = guarded_tensor::random(given.layout, -1, 1, 6);
  const guarded_tensor diff_src(given.layout), diff_gamma = floats({given.channels}),
                                               diff_beta = floats({given.channels});
  dnn::batch_norm_backward({}, {.epsilon = 0.25f, .data_format = given.format},
                           {given.src.view(), diff_dst.view(), floats({given.channels}, means).view(),
                            floats({given.channels}, variances).view(), diff_src.view(), given.gamma.view(),
                            diff_gamma.view(), diff_beta.view()});

  const auto deviation = [&](std::int64_t c) { return std::sqrt(variances[c] + 0.25); };
  const auto standard = [&](const indices& at) {
    return (given.src[at] - means[at[given.axis]]) / deviation(at[given.axis]);
  };
  std::vector<expectation> of_gamma(given.channels, {0, 1e-4}), of_beta = of_gamma;
  for_each_index(given.layout.shape(), [&](const indices& at) {
    of_gamma[at[given.axis]].value += diff_dst[at] * standard(at);
    of_beta[at[given.axis]].value += diff_dst[at];
  });
  EXPECT_TRUE(diff_gamma.matches(of_gamma));
  EXPECT_TRUE(diff_beta.matches(of_beta));
  EXPECT_TRUE(diff_src.matches(expected_over(given.layout.shape(), [&](const indices& at) {
    const std::int64_t c = at[given.axis];
    const double share = double(given.channels) / double(given.layout.element_count());
    const double centred = diff_dst[at] - (of_beta[c].value + standard(at) * of_gamma[c].value) * share;
    return expectation{given.gamma[{c}] * centred / deviation(c), 1e-5};
  })));
}

TEST(batch_norm, backward_follows_the_chain_rule) { for_each_case(expect_right_gradients); }

// Each thread has more positions than its registers and its ring hold. In f32, a block also has several strips.
TEST(batch_norm, reads_again_what_does_not_stay_on_the_chip) {
  for (const data_type type : {data_type::bf16, data_type::f32}) {
    const image_case given{{type, {16 * 43 + 3, 128 * (capabilities().multiprocessors + 1)}}, data_format::nxc};
    expect_right_training(given);
    expect_right_gradients(given);
  }
}

void expect_right_by(const char* kernel, const image_case& given) {
  const dnn::batch_norm_training_plan plan({.data_format = given.format}, {given.layout, given.layout});
  EXPECT_TRUE(mentions(plan.describe(), {kernel}));
  expect_right_training(given);
  expect_right_gradients(given);
  expect_right_inference(given);
}

TEST(batch_norm, takes_small_planes_in_packs_across_their_channels) {
  expect_right_by("slice_share", {{data_type::f16, {17, 24, 5, 5}}, data_format::ncx});
  expect_right_by("slice_share", {{data_type::bf16, {270, 6, 4, 7}}, data_format::ncx});
  expect_right_by("slice_share", {{data_type::f32, {600, 4, 3}}, data_format::ncx});
}

TEST(batch_norm, folds_pixels_of_odd_channels_into_packs) {
  expect_right_by("slice_share", {{data_type::bf16, {3, 47, 31, 17}}, data_format::nxc});
  expect_right_by("slice_share", {{data_type::f16, {9, 23, 143}}, data_format::nxc});
  expect_right_by("slice_share", {{data_type::f16, {8, 100, 20}}, data_format::nxc});
  expect_right_by("slice_share", {{data_type::f32, {133, 302}}, data_format::nxc});
  expect_right_by("slice_share", {{data_type::bf16, {5, 1333, 7}}, data_format::nxc});
  expect_right_by("slice_share", {{data_type::f32, {4099, 3}}, data_format::nxc});
}

TEST(batch_norm, interleaves_the_pixels_of_a_slice_of_the_channels) {
  const std::int64_t many = 300 * capabilities().multiprocessors + 7;
  expect_right_by("run_share", {{data_type::f32, {many, 7}, {21, 1}}, data_format::nxc});
  expect_right_by("run_share", {{data_type::bf16, {3, 37, 150}, {37 * 151, 151, 1}}, data_format::nxc});
  expect_right_by("run_share", {{data_type::f16, {1001, 33}, {-35, 1}}, data_format::nxc});
}

TEST(batch_norm, holds_a_channel_of_planes_in_one_team) {
  expect_right_by("held_channel", {{data_type::f16, {17, 23, 7, 7}}, data_format::ncx});
  expect_right_by("held_channel", {{data_type::bf16, {36, 5, 14, 14}}, data_format::ncx});
  expect_right_by("held_channel", {{data_type::f32, {2, 9, 33}}, data_format::ncx});
  expect_right_by("held_channel", {{data_type::bf16, {5, 3, 64}}, data_format::ncx});
  expect_right_by("held_channel", {{data_type::bf16, {9, 4, 39}, {400, 47, 1}}, data_format::ncx});
  const bool has_clusters = detail::usable_cluster_size(capabilities()) >= 4;
  expect_right_by(has_clusters ? "held_channel" : "run_share", {{data_type::f16, {19, 3, 3111}}, data_format::ncx});
}

TEST(batch_norm, keeps_the_digits_of_a_held_channel_that_begins_with_an_outlier) {
  image_case given{{data_type::f32, {4, 2, 1000}}, data_format::ncx};
  std::vector<double> values = given.src.read();
  values[0] = 60;
  given.src = guarded_tensor(given.layout, values);
  expect_right_by("held_channel", given);
}

TEST(batch_norm, is_one_cooperative_launch_that_can_be_captured) {
  const guarded_tensor x = floats({3, 1}, {10000, 10001, 10002});
  const dnn::batch_norm_training_plan plan({}, {x.layout(), x.layout()});
  EXPECT_EQ(plan.launches().size(), 1);
  const gantry::stream stream;
  const buffer<std::byte> workspace(plan.workspace_bytes());
  raw_graph(stream, [&] { plan.run({stream, workspace}, {x.data(), x.data()}); }).replay(stream);
  EXPECT_TRUE(x.matches({{-1.2247357, 1e-6}, {0, 1e-6}, {1.2247357, 1e-6}}));
}

TEST(group_norm, normalises_each_group_of_each_sample) {
  for_each_case([](const image_case& given) {
    const std::int64_t samples = given.layout.shape()[0], groups = 2;
    const guarded_tensor dst(given.layout), mean = floats({samples, groups}), variance = floats({samples, groups});
    dnn::group_norm(
        {}, {.groups = groups, .epsilon = 0.25f, .data_format = given.format},
        {given.src.view(), dst.view(), given.gamma.view(), given.beta.view(), mean.view(), variance.view()});
    const auto group_of = [&](const indices& at) { return at[0] * groups + at[given.axis] * groups / given.channels; };
    const std::vector<moments> all = given.moments_by(samples * groups, group_of);
    EXPECT_TRUE(dst.matches(expected_over(given.layout.shape(), [&](const indices& at) {
      return given.normalised(at, all[group_of(at)].mean, all[group_of(at)].variance);
    })));
    EXPECT_TRUE(mean.matches(near_each(all, mean_of)));
    EXPECT_TRUE(variance.matches(near_each(all, variance_of)));
  });
}

TEST(batch_norm, refuses_bad_arguments) {
  const tensor_layout x(data_type::f32, {2, 6}), five(data_type::f32, {5});
  EXPECT_TRUE(is_refused([&] { dnn::batch_norm_training_plan({.momentum = 2}, {x, x}); }, {"momentum = 2"}));
  EXPECT_TRUE(is_refused([&] { dnn::batch_norm_training_plan({}, {x, x, five}); }, {"gamma has shape [5]", "[6]"}));

  EXPECT_TRUE(is_refused([&] { dnn::group_norm_plan({4, 0, false, false}, {x, x}); },
                         {"group_norm: groups = 4", "6 channels"}));
}

}  // namespace
}  // namespace gantry::test
