// Pooling and interpolation, on seeded random attributes.
#include <map>
#include <random>

#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

using dnn::data_format, dnn::pool_function;

/// What an output is made of. Both operations are linear once a maximum's place is known, so this gives their backward.
struct term {
  indices at;
  double weight;
};

using terms_of_output = std::function<std::vector<term>(const indices&)>;

struct random_image {
  std::mt19937 random;
  int rank = between(1, 3);
  data_format format = between(0, 2) == 0 ? data_format::ncx : data_format::nxc;
  int first_axis = format == data_format::ncx ? 2 : 1;
  guarded_tensor src = guarded_tensor::random(arrangements()[between(0, 3)](random_shape()), -2, 1, 1);

  int between(int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); }

  indices each_between(int low, int high) {
    indices values(rank);
    for (std::int64_t& value : values) value = between(low, high);
    return values;
  }

  dimensions random_shape() {
    indices shape = each_between(5, 7);
    shape.insert(format == data_format::ncx ? shape.begin() : shape.end(), between(0, 2) == 0 ? 3 : 8);
    shape.insert(shape.begin(), 2);
    return shape;
  }

  [[nodiscard]] std::int64_t extent(int axis) const { return src.layout().shape()[first_axis + axis]; }

  void expect(const guarded_tensor& dst, const guarded_tensor& diff_dst, const guarded_tensor& diff_src,
              const terms_of_output& terms_of) const {
    std::map<indices, double> gradients;
    EXPECT_TRUE(dst.matches(expected_over(dst.layout().shape(), [&](const indices& output) {
      expectation sum{0, 2e-6};
      for (const auto& [at, weight] : terms_of(output)) {
        sum.value += weight * src[at];
        gradients[at] += weight * diff_dst[output];
      }
      return sum;
    })));
    EXPECT_TRUE(diff_src.matches(
        expected_over(src.layout().shape(), [&](const indices& at) { return expectation{gradients[at], 1e-5}; })));
  }
};

TEST(pool, follows_its_formula_forward_and_backward) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    random_image image{std::mt19937(seed)};
    const bool averages = seed % 2 == 1;
    const dnn::pool_attributes given{
        .function = averages ? pool_function::average : pool_function::max,
        .kernel = image.each_between(2, seed % 4 < 2 ? 3 : 5),
        .strides = image.each_between(1, 3),
        .pads_begin = image.each_between(0, 1),
        .pads_end = image.each_between(0, 1),
        .dilations = image.each_between(1, seed % 4 < 2 ? 2 : 1),
        .rounding_type = seed % 3 == 0 ? dnn::window_rounding::ceil_inside : dnn::window_rounding::floor,
        .exclude_pad = averages ? std::optional(seed % 8 < 4) : std::nullopt,
        .data_format = image.format};
    const guarded_tensor& src = image.src;
    const guarded_tensor dst({src.layout().type(), dnn::pool_shape(given, src.layout().shape())});
    const guarded_tensor diff_dst = guarded_tensor::random(dst.layout(), -1, 1, 2), diff_src(src.layout());
    dnn::pool({}, given, src.view(), dst.view());
    dnn::pool_backward({}, given, {src.view(), diff_dst.view(), diff_src.view()},
                       seed % 5 == 0 ? plan_options{.workspace_limit = 0} : plan_options{});

    image.expect(dst, diff_dst, diff_src, [&](const indices& output) {
      std::vector<term> inside;
      int with_pads = 0;
      for_each_index(given.kernel, [&](const indices& tap) {
        indices at = output;
        bool is_inside = true, is_padded = true;
        for (int axis = 0; axis < image.rank; ++axis) {
          std::int64_t& x = at[image.first_axis + axis];
          x = x * given.strides[axis] - given.pads_begin[axis] + tap[axis] * given.dilations[axis];
          is_inside = is_inside && x >= 0 && x < image.extent(axis);
          is_padded = is_padded && x < image.extent(axis) + given.pads_end[axis];
        }
        if (is_inside) inside.push_back({at, 1});
        with_pads += is_padded ? 1 : 0;
      });
      if (!averages)
        return std::vector{*std::ranges::max_element(inside, {}, [&](const term& t) { return src[t.at]; })};
      for (term& each : inside) each.weight /= given.exclude_pad == true ? double(inside.size()) : with_pads;
      return inside;
    });
  }
}

TEST(pool_backward, finds_the_first_maximum_of_windows_that_share_rows) {
  constexpr std::int64_t side = 5, channels = 11, height = 13, width = 10;
  const tensor_layout layout(data_type::f32, {2, channels, height, width});
  std::mt19937 random(1);
  std::vector<double> values(layout.element_count());  // They are few, so that most windows have ties.
  for (double& value : values) value = random() % 97 == 0 ? std::nan("") : static_cast<double>(random() % 8);
  const guarded_tensor src(layout, values);

  for (const auto& [propagate_nan, dilation] : {std::pair(true, 1), std::pair(false, 1), std::pair(true, 2)}) {
    const std::int64_t pad = side / 2 * dilation;
    dnn::pool_attributes given{pool_function::max, {side, side}, {1, 1}, {pad, pad}, {pad, pad}, {dilation, dilation}};
    given.data_format = data_format::ncx;
    given.propagate_nan = propagate_nan;
    const guarded_tensor diff_dst = guarded_tensor::random(layout, -1, 1, 2), diff_src(layout);
    EXPECT_EQ(dnn::pool_backward_plan(given, {layout, layout, layout}).launches().size(), 3);
    dnn::pool_backward({}, given, {src.view(), diff_dst.view(), diff_src.view()});

    const auto rank_of = [&, of_nan = propagate_nan ? 8 : -1](const indices& at) {
      return std::isnan(src[at]) ? of_nan : src[at];
    };
    std::map<indices, double> gradients;
    for_each_index(layout.shape(), [&, step = dilation](const indices& output) {
      std::vector<indices> inside;
      for_each_index(given.kernel, [&](const indices& tap) {
        const std::int64_t y = output[2] - pad + tap[0] * step, x = output[3] - pad + tap[1] * step;
        if (y >= 0 && y < height && x >= 0 && x < width) inside.push_back({output[0], output[1], y, x});
      });
      gradients[*std::ranges::max_element(inside, {}, rank_of)] += diff_dst[output];
    });
    EXPECT_TRUE(diff_src.matches(
        expected_over(layout.shape(), [&](const indices& at) { return expectation{gradients[at], 1e-5}; })));
  }
}

std::vector<double> pooled(const dnn::pool_attributes& given, const std::vector<double>& line,
                           data_type type = data_type::f32) {
  const guarded_tensor src({type, {1, std::ssize(line), 1}}, line);
  const guarded_tensor dst({type, dnn::pool_shape(given, src.layout().shape())});
  dnn::pool({}, given, src.view(), dst.view());
  return dst.read();
}

using line = std::vector<double>;

TEST(pool, rounds_the_count_of_windows_by_either_rule) {
  using enum dnn::window_rounding;
  const line five{1, 2, 3, 4, 5};
  for (const bool exclude_pad : {false, true}) {
    EXPECT_EQ(pooled({pool_function::average, {2}, {2}, {}, {}, {}, {}, ceil, exclude_pad}, five), line({1.5, 3.5, 5}));
  }
  EXPECT_EQ(pooled({pool_function::max, {2}, {2}, {1}, {1}, {}, {}, ceil}, five),
            line({1, 3, 5, std::numeric_limits<float>::lowest()}));
  EXPECT_EQ(pooled({pool_function::max, {2}, {2}, {1}, {1}, {}, {}, ceil_inside}, five), line({1, 3, 5}));
}

TEST(pool, pads_by_each_rule) {
  using enum dnn::padding_rule;
  EXPECT_EQ(pooled({.kernel = {2}, .auto_pad = same_upper}, {1, 2, 3}), line({2, 3, 3}));
  EXPECT_EQ(pooled({.kernel = {2}, .auto_pad = same_lower}, {1, 2, 3}), line({1, 2, 3}));
  EXPECT_EQ(pooled({.kernel = {2}, .pads_end = {1}, .auto_pad = valid}, {1, 2, 3}), line({2, 3}));
}

TEST(pool, padding_never_wins_and_a_nan_does) {
  EXPECT_EQ(pooled({.kernel = {4}, .pads_begin = {1}, .pads_end = {1}}, {-3, -2}), line({-2}));
  EXPECT_EQ(pooled({.kernel = {2}}, {-infinity, -infinity}), line({-infinity}));
  EXPECT_TRUE(std::isnan(pooled({.kernel = {3}}, {1, nan, 2})[0]));
  EXPECT_EQ(pooled({.kernel = {3}, .propagate_nan = false}, {nan, 2, 1}), line({2}));
}

TEST(pool, takes_bytes) {
  const dnn::pool_attributes average{.function = pool_function::average, .kernel = {2}, .exclude_pad = true};
  EXPECT_EQ(pooled(average, {255, 254, 1, 2}, data_type::u8), line({254, 128, 2}));
  EXPECT_EQ(pooled({.kernel = {2}}, {-128, -127, 127}, data_type::s8), line({-127, 127}));
}

TEST(pool, refuses_bad_attributes) {
  const auto pooling = [](const dnn::pool_attributes& given) { return [=] { pooled(given, {1, 2, 3}); }; };
  EXPECT_TRUE(is_refused(pooling({}), {"pool: kernel is missing"}));
  EXPECT_TRUE(is_refused(pooling({.kernel = {2, 2}}), {"kernel = [2, 2]", "1 spatial"}));
  EXPECT_TRUE(is_refused(pooling({.kernel = {4}}), {"over 4 elements", "has 3"}));
  EXPECT_TRUE(is_refused(pooling({.kernel = {2}, .strides = {0}}), {"strides = [0]"}));
  EXPECT_TRUE(is_refused(pooling({pool_function::average, {2}}), {"average needs exclude_pad"}));
}

TEST(interpolate, follows_its_formula_forward_and_backward) {
  for (unsigned seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    random_image image{std::mt19937(seed)};
    const bool is_nearest = seed % 3 == 0, aligns = seed % 2 == 0;
    const dnn::interpolate_attributes given{
        .mode = is_nearest ? dnn::interpolation::nearest : dnn::interpolation::linear,
        .sizes = image.each_between(1, 13),
        .coordinate_transformation_mode =
            aligns ? dnn::coordinate_rule::align_corners : dnn::coordinate_rule::half_pixel,
        .data_format = image.format};
    const tensor_layout& layout = image.src.layout();
    const guarded_tensor dst({layout.type(), dnn::interpolate_shape(given, layout.shape())});
    const guarded_tensor diff_dst = guarded_tensor::random(dst.layout(), -1, 1, 2), diff_src(layout);
    dnn::interpolate({}, given, image.src.view(), dst.view());
    dnn::interpolate_backward({}, given, diff_dst.view(), diff_src.view());

    image.expect(dst, diff_dst, diff_src, [&](const indices& output) {
      std::vector<term> terms;
      for_each_index(indices(image.rank, 2), [&](const indices& corner) {
        term& next = terms.emplace_back(term{output, 1});
        for (int axis = 0; axis < image.rank; ++axis) {
          std::int64_t& at = next.at[image.first_axis + axis];
          const auto in = double(image.extent(axis)), out = double(given.sizes[axis]), o = double(at);
          double x =
              std::clamp(aligns ? o * (in - 1) / std::max(out - 1, 1.0) : (o + 0.5) * in / out - 0.5, 0.0, in - 1);
          if (is_nearest) x = std::floor(x + 0.5);
          at = std::min(std::int64_t(x) + corner[axis], image.extent(axis) - 1);
          next.weight *= corner[axis] == 1 ? x - std::floor(x) : 1 - (x - std::floor(x));
        }
      });
      return terms;
    });
  }
}

line resized(const dnn::interpolate_attributes& given, const line& values) {
  const guarded_tensor src = floats({1, std::ssize(values), 1}, values);
  const guarded_tensor dst = floats(dnn::interpolate_shape(given, src.layout().shape()));
  dnn::interpolate({}, given, src.view(), dst.view());
  return dst.read();
}

TEST(interpolate, places_outputs_by_either_rule) {
  using enum dnn::interpolation;
  EXPECT_EQ(resized({linear, {4}}, {0, 12}), line({0, 3, 9, 12}));
  EXPECT_EQ(resized({linear, {}, {2.2f}, dnn::coordinate_rule::align_corners}, {0, 12}), line({0, 4, 8, 12}));
  EXPECT_EQ(resized({nearest, {2}}, {1, nan, 3}), line({1, 3}));
  EXPECT_EQ(resized({nearest, {1}}, {1, 2}), line({2}));
  EXPECT_EQ(resized({.sizes = {1}, .nearest_tie = dnn::tie_rule::down}, {1, 2}), line({1}));
  constexpr auto asymmetric = dnn::coordinate_rule::asymmetric;
  EXPECT_EQ(resized({.sizes = {3}, .coordinate_transformation_mode = asymmetric}, {1, 2}), line({1, 1, 2}));
  EXPECT_EQ(resized({linear, {4}, {}, asymmetric}, {0, 12}), line({0, 6, 12, 12}));
  EXPECT_EQ(resized({linear, {2}}, {infinity, 1}), line({infinity, 1}));
}

TEST(interpolate, refuses_bad_attributes) {
  using enum dnn::interpolation;
  EXPECT_TRUE(is_refused([] { resized({bilinear, {4}}, {1}); }, {"interpolate: mode = bilinear", "has 1"}));
  EXPECT_TRUE(is_refused([] { resized({}, {1}); }, {"no sizes, and 0 scales"}));
  EXPECT_TRUE(is_refused([] { resized({linear, {}, {-1}}, {1}); }, {"scales = -1"}));
}

}  // namespace
}  // namespace gantry::test
