#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

using row_values = std::vector<double>;

/// Of the sum of diff_dst times `forward(src)`, by central differences.
row_values numerical_gradient(const std::function<row_values(row_values)>& forward, const row_values& src,
                              const row_values& diff_dst) {
  row_values gradient(src.size());
  for (std::size_t i = 0; i < src.size(); ++i) {
    for (const double step : {1e-5, -1e-5}) {
      row_values moved = src;
      moved[i] += step;
      const row_values dst = forward(moved);
      for (std::size_t j = 0; j < src.size(); ++j) gradient[i] += diff_dst[j] * dst[j] / (2 * step);
    }
  }
  return gradient;
}

std::vector<expectation> near(const row_values& values, double slack = 2e-6) {
  return expected_over({std::ssize(values)}, [&](const indices& at) { return expectation{values[at[0]], slack}; });
}

TEST(softmax_backward, is_the_slope_of_softmax_and_of_its_logarithm) {
  for (const bool is_log : {false, true}) {
    const auto forward = [&](row_values values) {
      double sum = 0;
      for (const double x : values) sum += std::exp(x);
      for (double& x : values) x = is_log ? x - std::log(sum) : std::exp(x) / sum;
      return values;
    };
    for (const std::int64_t n : {1, 37, 264}) {
      const row_values src = random_values(n, 1, 3);
      const auto diff = guarded_tensor::random({data_type::f32, {n, 1}}, -1, 1, 2);
      const row_values expected = numerical_gradient(forward, src, diff.read());
      const guarded_tensor dst = floats({n, 1}, forward(src));
      if (is_log) dnn::log_softmax_backward({}, {0}, dst.view(), diff.view(), diff.view());
      if (!is_log) dnn::softmax_backward({}, {0}, dst.view(), diff.view(), diff.view());
      EXPECT_TRUE(diff.matches(near(expected))) << n << ' ' << is_log;
    }
  }
}

TEST(softmax_backward, sums_across_a_warp_a_block_and_a_cluster) {
  for (const auto& arranged : arrangements()) {
    for (const std::int64_t n : {40, 2056, 70'000}) {
      const auto dst = guarded_tensor::random(arranged({2, n}), 0, 0.01, 1);
      const guarded_tensor diff_dst = guarded_tensor::random(dst.layout(), -1, 1, 2), diff_src(dst.layout());
      dnn::softmax_backward({}, {}, dst.view(), diff_dst.view(), diff_src.view());
      double sums[2] = {};
      for_each_index({2, n}, [&](const indices& at) { sums[at[0]] += dst[at] * diff_dst[at]; });
      EXPECT_TRUE(diff_src.matches(expected_over({2, n}, [&](const indices& at) {
        return expectation{dst[at] * (diff_dst[at] - sums[at[0]]), 1e-7};
      }))) << n;
    }
  }
}

TEST(softmax_backward, takes_rows_of_16_bits_at_any_alignment) {
  for (const auto& [type, n, offset] : {std::tuple{data_type::f16, 520, 0},
                                        {data_type::bf16, 5000, 0},
                                        {data_type::bf16, 67, 0},
                                        {data_type::f16, 197, 1},
                                        {data_type::bf16, 1024, 2},
                                        {data_type::f16, 12'007, 3}}) {
    SCOPED_TRACE(n);
    const auto dst = guarded_tensor::random({type, {3, n}}, -0.01, 0.01, 1, offset);
    const guarded_tensor diff_dst = guarded_tensor::random(dst.layout(), -1, 1, 2, 2 * offset), of_plain(dst.layout()),
                         of_log(dst.layout());
    dnn::softmax_backward({}, {}, dst.view(), diff_dst.view(), of_plain.view());
    dnn::log_softmax_backward({}, {}, dst.view(), diff_dst.view(), of_log.view());
    double weighted[3] = {}, sums[3] = {};
    for_each_index({3, n},
                   [&](const indices& at) { weighted[at[0]] += dst[at] * diff_dst[at], sums[at[0]] += diff_dst[at]; });
    EXPECT_TRUE(of_plain.matches(expected_over(
        {3, n}, [&](const indices& at) { return expectation{dst[at] * (diff_dst[at] - weighted[at[0]]), 1e-7}; })));
    EXPECT_TRUE(of_log.matches(expected_over(
        {3, n}, [&](const indices& at) { return expectation{diff_dst[at] - std::exp(dst[at]) * sums[at[0]], 1e-4}; })));
  }
}

TEST(layer_norm_backward, is_the_slope_of_layer_norm) {
  constexpr std::int64_t rows = 3, n = 48;
  for (const auto& arranged : arrangements()) {
    for (const bool use_affine : {false, true}) {
      const auto src = guarded_tensor::random(arranged({rows, 6, 8}), 1, 5, 1);
      const auto diff = guarded_tensor::random(src.layout(), -1, 1, 2);
      const auto gamma = guarded_tensor::random(arranged({6, 8}), 0.5, 1.5, 3);
      const row_values inputs = src.read(), gradients = diff.read(),
                       gains = use_affine ? gamma.read() : row_values(n, 1);
      const auto forward = [&](row_values values) {
        const moments of(values);
        for (int i = 0; i < n; ++i) values[i] = (values[i] - of.mean) / std::sqrt(of.variance + 0.25) * gains[i];
        return values;
      };

      row_values means, variances, of_src, of_gamma(n), of_beta(n);
      for (std::int64_t first = 0; first < rows * n; first += n) {
        const row_values x(&inputs[first], &inputs[first] + n), dy(&gradients[first], &gradients[first] + n),
            y = forward(x);
        means.push_back(moments(x).mean);
        variances.push_back(moments(x).variance);
        std::ranges::copy(numerical_gradient(forward, x, dy), std::back_inserter(of_src));
        for (int i = 0; i < n; ++i) of_gamma[i] += dy[i] * y[i] / gains[i], of_beta[i] += dy[i];
      }

      const guarded_tensor mean = floats({rows}, means), variance = floats({rows}, variances);
      const guarded_tensor diff_gamma = floats({6, 8}), diff_beta = floats({6, 8});
      dnn::layer_norm_backward_op::tensors tensors{src.view(), diff.view(), mean.view(), variance.view(), diff.view()};
      if (use_affine) {
        tensors.gamma = gamma.view();
        tensors.diff_gamma = diff_gamma.view();
        tensors.diff_beta = diff_beta.view();
      }
      dnn::layer_norm_backward({}, {1, 0.25f, use_affine}, tensors);
      EXPECT_TRUE(diff.matches(near(of_src)));
      EXPECT_TRUE(diff_gamma.matches(near(use_affine ? of_gamma : row_values(n, nan))));
      EXPECT_TRUE(diff_beta.matches(near(use_affine ? of_beta : row_values(n, nan))));
    }
  }
}

/// A norm's gradients by their closed forms. `set_of` numbers the elements that share statistics, and `channel_of`
/// those that share a gain.
struct norm_gradients {
  using numbering = std::function<std::int64_t(const indices&)>;

  row_values means, inverse_deviations;
  std::vector<expectation> of_src, of_gamma, of_beta;

  norm_gradients(const guarded_tensor& src, const guarded_tensor& diff, const guarded_tensor& gamma, bool is_centred,
                 std::int64_t sets, const numbering& set_of, const numbering& channel_of)
      : means(sets), inverse_deviations(sets), of_gamma(gamma.layout().element_count(), {0}), of_beta(of_gamma) {
    const auto average = [&](const std::function<double(const indices&)>& term) {
      row_values sums(sets);
      for_each_index(src.layout().shape(), [&](const indices& at) {
        sums[set_of(at)] += term(at) * static_cast<double>(sets) / static_cast<double>(src.layout().element_count());
      });
      return sums;
    };
    if (is_centred) means = average([&](const indices& at) { return src[at]; });
    inverse_deviations = average([&](const indices& at) { return std::pow(src[at] - means[set_of(at)], 2); });
    for (double& each : inverse_deviations) each = 1 / std::sqrt(each + 0.25);
    const auto normalised = [&](const indices& at) {
      return (src[at] - means[set_of(at)]) * inverse_deviations[set_of(at)];
    };
    const auto gained = [&](const indices& at) { return diff[at] * gamma[{channel_of(at)}]; };
    const row_values shift = average(gained),
                     tilt = average([&](const indices& at) { return gained(at) * normalised(at); });
    for_each_index(src.layout().shape(), [&](const indices& at) {
      const std::int64_t set = set_of(at);
      of_src.push_back(
          {(gained(at) - (is_centred ? shift[set] : 0) - normalised(at) * tilt[set]) * inverse_deviations[set], 4e-6});
      for (auto [sum, term] :
           {std::pair{&of_gamma[channel_of(at)], diff[at] * normalised(at)}, {&of_beta[channel_of(at)], diff[at]}})
        *sum = {sum->value + term, sum->slack + 1e-6};
    });
  }
};

void expect_right_norm_gradients(const guarded_tensor& src, bool is_centred) {
  const std::int64_t rows = src.layout().shape()[0], n = src.layout().shape()[1];
  SCOPED_TRACE(testing::Message() << rows << 'x' << n << ' ' << is_centred);
  const auto diff = guarded_tensor::random(src.layout(), -1, 1, 2),
             gamma = guarded_tensor::random({data_type::f32, {n}}, 0.5, 1.5, 3);
  const norm_gradients expected(
      src, diff, gamma, is_centred, rows, [](const indices& at) { return at[0]; },
      [](const indices& at) { return at[1]; });
  const guarded_tensor diff_src(src.layout()), diff_gamma = floats({n}), diff_beta = floats({n});
  if (is_centred) {
    const guarded_tensor mean = floats({rows}, expected.means), deviation = floats({rows}, expected.inverse_deviations);
    dnn::layer_norm_backward({}, {.epsilon = 0.25f, .variance_as_inverse_deviation = true},
                             {src.view(), diff.view(), mean.view(), deviation.view(), diff_src.view(), gamma.view(),
                              diff_gamma.view(), diff_beta.view()});
    EXPECT_TRUE(diff_beta.matches(expected.of_beta));
  } else {
    dnn::rms_norm_backward({}, {.epsilon = 0.25f},
                           {src.view(), diff.view(), diff_src.view(), gamma.view(), diff_gamma.view()});
  }
  EXPECT_TRUE(diff_src.matches(expected.of_src));
  EXPECT_TRUE(diff_gamma.matches(expected.of_gamma));
}

TEST(row_norm_backward, takes_any_rows_with_gains_in_f32) {
  int turn = 0;
  for (const auto& [rows, n] : {std::pair{301L, 5L},
                                {70L, 96L},
                                {23L, 1001L},
                                {9L, 4096L},
                                {capabilities().is_emulated ? 7L : 250L, 20'003L},
                                {2L, 70'000L},
                                {600L, 520L},
                                {5L, 8192L},
                                {40L, 1032L}}) {
    for (const bool is_centred : {false, true}) {
      expect_right_norm_gradients(
          guarded_tensor::random(arrangements().at(turn % 4)({rows, n}), -1, 3, 1, turn % 5 / 4), is_centred);
      turn += is_centred ? 2 : 1;
    }
  }
}

TEST(row_norm_backward, holds_ragged_16_bit_rows_as_packs_and_edges) {
  const std::int64_t many = 20 * std::int64_t{capabilities().multiprocessors} + 3;
  for (const tensor_layout& layout : {tensor_layout(data_type::bf16, {many, 517}),
                                      {data_type::f16, {11, 4062}},
                                      {data_type::bf16, {19, 1024}, {1027, 1}}}) {
    const tensor_layout gains(data_type::f32, {layout.shape()[1]});
    EXPECT_TRUE(
        mentions(dnn::rms_norm_backward_plan({}, {layout, layout, layout, gains, gains}).describe(), {"aligned_norm"}));
    for (const bool is_centred : {false, true})
      expect_right_norm_gradients(guarded_tensor::random(layout, -1, 3, 1, is_centred ? 1 : 0), is_centred);
  }
}

TEST(group_norm_backward, follows_its_formula_in_either_layout) {
  for (const auto& arranged : arrangements()) {
    for (const int axis : {1, 2}) {
      for (const auto& [samples, channels, pixels] : {std::tuple{2L, 6L, 35L}, {2L, 48L, 64L}, {301L, 9L, 3L}}) {
        constexpr std::int64_t groups = 3;
        const dimensions shape =
            axis == 1 ? dimensions{samples, channels, pixels} : dimensions{samples, pixels, channels};
        const auto src = guarded_tensor::random(arranged(shape), -1, 3, 1),
                   diff = guarded_tensor::random(src.layout(), -1, 1, 2),
                   gamma = guarded_tensor::random({data_type::f32, {channels}}, 0.5, 1.5, 3);
        const norm_gradients expected(
            src, diff, gamma, true, samples * groups,
            [&, width = channels / groups](const indices& at) { return at[0] * groups + at[axis] / width; },
            [&](const indices& at) { return at[axis]; });
        const guarded_tensor mean = floats({samples, groups}, expected.means),
                             deviation = floats({samples, groups}, expected.inverse_deviations), diff_src(src.layout()),
                             diff_gamma = floats({channels}), diff_beta = floats({channels});
        dnn::group_norm_backward({},
                                 {.groups = groups,
                                  .epsilon = 0.25f,
                                  .data_format = axis == 1 ? dnn::data_format::ncx : dnn::data_format::nxc,
                                  .variance_as_inverse_deviation = true},
                                 {src.view(), diff.view(), mean.view(), deviation.view(), diff_src.view(), gamma.view(),
                                  diff_gamma.view(), diff_beta.view()});
        EXPECT_TRUE(diff_src.matches(expected.of_src)) << shape;
        EXPECT_TRUE(diff_gamma.matches(expected.of_gamma)) << shape;
        EXPECT_TRUE(diff_beta.matches(expected.of_beta)) << shape;
      }
    }
  }
}

TEST(layer_norm_backward, refuses_bad_arguments) {
  const tensor_layout x(data_type::f32, {2, 3}), two(data_type::f32, {2}), three(data_type::f32, {3});
  EXPECT_TRUE(is_refused([&] { dnn::layer_norm_backward_plan({}, {x, x, two, two, x, three}); },
                         {"layer_norm_backward: diff_beta is missing"}));
  EXPECT_TRUE(is_refused([&] { dnn::softmax_backward_plan({}, x, two, x); }, {"diff_dst has shape [2]", "[2, 3]"}));
}

}  // namespace
}  // namespace gantry::test
