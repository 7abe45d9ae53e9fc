#include <random>

#include "tests/kernels/dnn/convolution_case.hpp"

namespace gantry::test {
namespace {

TEST(convolution, follows_its_definition_forward_and_backward) {
  const bool is_small = capabilities().is_emulated;
  for (unsigned seed = 0; seed < (is_small ? 48 : 400); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
    const int rank = between(1, 3);
    const auto each_between = [&](int low, int high) {
      indices values(rank);
      for (std::int64_t& value : values) value = between(low, high);
      return values;
    };
    // Too few for a product; depthwise; whole packs; and channels that need zeros added, up to a pack or to a line.
    constexpr std::array<std::array<int, 3>, 7> channels{
        {{1, 2, 3}, {8, 1, 1}, {2, 8, 16}, {1, 3, 9}, {2, 5, 4}, {1, 40, 64}, {2, 64, 72}}};
    const auto [groups, inputs, outputs] = channels.at(seed % (is_small ? 5 : 7));
    const bool transposed = between(0, 1) == 1, is_kernel_first = between(0, 1) == 1;
    const indices kernel = each_between(1, rank == 3 ? 2 : rank == 2 ? 3 : 7);
    const dnn::convolution_attributes given{
        .transposed = transposed,
        .strides = each_between(1, rank == 1 ? 3 : 2),
        .pads_begin = each_between(0, 2),
        .pads_end = each_between(0, 1),
        .dilations = each_between(1, 2),
        .output_padding = transposed ? each_between(0, 2) : indices(),
        .groups = groups,
        .data_format = between(0, 3) == 0 ? data_format::ncx : data_format::nxc,
        .weights_format =
            is_kernel_first ? std::nullopt : std::optional(transposed ? weights_format::iox : weights_format::oix)};
    const indices extents = rank == 1 ? each_between(13, 90) : rank == 2 ? each_between(5, 9) : each_between(4, 5);
    const int arranged = between(0, 3);
    const arrangement of_images = arrangements()[arranged];
    const arrangement of_weights = between(0, 3) == 0   ? arrangements()[between(0, 3)]
                                   : between(0, 1) == 0 ? of_images
                                                        : second_axis_last(of_images({}).type());
    convolution_case(given, {between(1, 2), inputs, outputs, extents, kernel}, of_images, of_weights, between(0, 7) / 7)
        .expect_right();
  }
}

TEST(convolution, takes_few_inputs_as_they_lie) {
  const auto check = [](const dnn::convolution_attributes& given, const sizes& size, data_type type) {
    const convolution_case made(given, size, dense(type), dense(type));
    const plan_options options{.allow_tf32 = true};  // It holds small integers exactly.
    if (detail::arch_of(capabilities()).has_mma(type)) {
      EXPECT_TRUE(mentions(plan_of(made, options).describe(), {"few_inputs"}));
      EXPECT_EQ(plan_of(made, options).workspace_bytes(), 0);
    }
    made.expect_right(options);
  };
  using enum data_type;
  check({.strides = {2, 2}, .pads_begin = {1, 1}, .pads_end = {1, 1}}, {3, 3, 32, {13, 11}, {3, 3}}, f32);
  check({.strides = {4, 4}, .data_format = data_format::ncx}, {2, 3, 107, {13, 9}, {4, 4}}, bf16);
  check({.pads_begin = {7, 5}, .pads_end = {0, 2}, .dilations = {2, 3}}, {1, 1, 9, {6, 4}, {5, 2}}, f16);
  check({.pads_begin = {3, 3}, .pads_end = {3, 3}}, {1, 5, 64, {8, 5}, {7, 7}}, f16);
  // Each warp takes several rounds of windows.
  check({.pads_begin = {1}}, {2, 1, 8, {std::int64_t{300} * capabilities().multiprocessors}, {2}}, bf16);
}

TEST(convolution, drops_the_taps_that_only_meet_the_padding) {
  for (const bool transposed : {false, true}) {
    for (const auto& [groups, channels] : {std::pair{1L, 16L}, {5L, 1L}}) {
      const auto check = [&](const indices& strides, const indices& pads, const indices& dilations) {
        convolution_case({.transposed = transposed,
                          .strides = strides,
                          .pads_begin = pads,
                          .pads_end = pads,
                          .dilations = dilations,
                          .groups = groups},
                         {2, channels, channels, {1, 9}, {5, 3}}, dense(data_type::f16), dense(data_type::f16))
            .expect_right();
      };
      check({2, 2}, {2, 1}, {1, 1});
      check({1, 1}, {4, 10}, {2, 10});
    }
  }
}

TEST(convolution, sums_a_long_window_in_parts) {
  const auto of = dense(data_type::f32);
  for (const bool transposed : {false, true}) {
    const convolution_case made({.transposed = transposed, .strides = {1, 2}, .pads_begin = {1, 0}},
                                {1, 24'000, 2, {3, 3}, {3, 3}}, of, of);
    EXPECT_TRUE(mentions(plan_of(made).describe(), {"gemm"}));
    made.expect_right();
  }
}

TEST(convolution, sums_the_weights_in_one_part_where_there_is_no_workspace_for_more) {
  for (const auto& [inputs, outputs, kernel] : {std::tuple{32L, 32L, "gemm"}, {1L, 5L, "correlate_directly"}}) {
    const convolution_case made({}, {8, inputs, outputs, {33, 33}, {1, 2}}, dense(data_type::f32),
                                dense(data_type::f32));
    const plan_options options{.workspace_limit = std::max<std::size_t>(made.weights.layout().size_bytes(), 128)};
    EXPECT_GT(weights_plan_of(made).workspace_bytes(), options.workspace_limit);
    EXPECT_TRUE(mentions(weights_plan_of(made, options).describe(), {kernel}));
    made.expect_right(options);
  }
}

// An output meets one of the 256 taps, so its sum is short.
TEST(convolution, spreads_large_patches_of_many_channels_by_a_gemm) {
  const convolution_case made({.transposed = true, .strides = {16, 16}}, {1, 260, 1, {1, 2}, {16, 16}},
                              dense(data_type::f32), dense(data_type::f32));
  EXPECT_TRUE(mentions(plan_of(made).describe(), {"gemm"}));
  made.expect_right();
}

TEST(convolution, spreads_phases_of_odd_channels_and_extents) {
  for (const data_type type : {data_type::bf16, data_type::f32}) {
    for (const data_format format : {data_format::nxc, data_format::ncx}) {
      convolution_case(
          {.transposed = true, .strides = {2, 2}, .pads_begin = {1, 1}, .pads_end = {1, 0}, .data_format = format},
          {3, 21, 75, {5, 4}, {3, 3}}, dense(type), dense(type))
          .expect_right({.allow_tf32 = true});
    }
  }
}

void expect_small_groups(const dnn::convolution_attributes& given, const sizes& size, data_type type) {
  const convolution_case made(given, size, dense(type), dense(type));
  const plan_options options{.allow_tf32 = true};  // It holds small integers exactly.
  if (detail::arch_of(capabilities()).has_mma(type)) {
    const std::string description = plan_of(made, options).describe();
    EXPECT_TRUE(mentions(description, {"small_groups"}) || mentions(description, {"halo"})) << description;
    EXPECT_EQ(plan_of(made, options).notes().rounds_inputs, type == data_type::f32);
  }
  EXPECT_FALSE(plan_of(made).notes().rounds_inputs);
  made.expect_right(options);
}

TEST(convolution, takes_one_small_group_of_any_channels) {
  const std::int64_t side = capabilities().is_emulated ? 6 : 37;
  expect_small_groups({.pads_begin = {2, 2}, .data_format = data_format::ncx}, {2, 26, 19, {side, 4}, {5, 5}},
                      data_type::f16);
  expect_small_groups({.strides = {1, 2}}, {2, 24, 8, {side, side}, {2, 3}}, data_type::bf16);
  expect_small_groups({.transposed = true, .pads_end = {1}}, {3, 9, 15, {side}, {3}}, data_type::f32);
}

TEST(convolution, shares_out_the_taps_of_a_small_group_for_the_weights) {
  const std::int64_t side = capabilities().is_emulated ? 7 : 35;
  for (const auto& [groups, inputs, outputs, kernel] :
       {std::tuple{1L, 32L, 8L, 5L}, {1L, 21L, 30L, 4L}, {4L, 16L, 16L, 5L}}) {
    const convolution_case made({.strides = {2, 2}, .pads_begin = {1, 2}, .pads_end = {2, 1}, .groups = groups},
                                {3, inputs, outputs, {side, side + 2}, {kernel, kernel}}, dense(data_type::bf16),
                                dense(data_type::bf16));
    if (detail::arch_of(capabilities()).has_mma(data_type::bf16) && capabilities().max_shared_bytes > 96 << 10) {
      EXPECT_TRUE(mentions(weights_plan_of(made).describe(), {"small_groups"}));
    }
    made.expect_right();
  }
}

TEST(convolution, takes_small_groups_in_one_launch) {
  const std::int64_t side = capabilities().is_emulated ? 7 : 61;
  const auto check = [&](dnn::convolution_attributes given, std::int64_t group, const indices& kernel, data_type type) {
    SCOPED_TRACE(group);
    given.groups = 64 / group;
    expect_small_groups(given, {3, group, group, indices(kernel.size(), side), kernel}, type);
  };
  check({.pads_begin = {1, 1}, .pads_end = {1, 1}}, 4, {3, 3}, data_type::bf16);
  check({.strides = {2, 1}, .pads_begin = {2, 0}, .dilations = {1, 2}}, 32, {5, 2}, data_type::f16);
  check({.strides = {3, 2}, .pads_begin = {0, 4}, .pads_end = {6, 0}, .dilations = {2, 1}}, 16, {2, 3}, data_type::f16);
  check({.strides = {4, 1}}, 32, {1, 2}, data_type::bf16);
  check({.strides = {2}, .pads_end = {3}}, 2, {4}, data_type::bf16);
  check({.transposed = true, .strides = {1, 2}}, 8, {2, 1}, data_type::f16);
  check({.pads_begin = {1, 2}}, 16, {2, 4}, data_type::f32);
  check({.strides = {2, 2}}, 2, {3, 3}, data_type::f32);
}

TEST(convolution, takes_the_layers_of_image_models_in_either_layout) {
  const std::int64_t side = capabilities().is_emulated ? 8 : 24, wide = capabilities().is_emulated ? 16 : 64;
  struct layer {
    std::int64_t groups, inputs, outputs, kernel, stride;
  };
  for (const auto& [groups, inputs, outputs, kernel, stride] : {layer{1, wide, 2 * wide, 1, 1},
                                                                {1, wide, wide, 1, 2},
                                                                {1, wide, wide, 3, 2},
                                                                {wide / 2, 4, 4, 3, 1},
                                                                {wide / 4, 8, 8, 3, 2},
                                                                {1, 3, wide, 7, 2},
                                                                {1, 3, wide, 4, 4},
                                                                {wide + 3, 1, 1, 5, 2}}) {
    for (const arrangement& layout : {dense(data_type::bf16), second_axis_last(data_type::f16)}) {
      SCOPED_TRACE(testing::Message() << groups << ' ' << inputs << ' ' << kernel << ' ' << stride);
      const indices pads(2, (kernel - 1) / 2);
      convolution_case({.strides = {stride, stride},
                        .pads_begin = pads,
                        .pads_end = pads,
                        .groups = groups,
                        .data_format = data_format::ncx,
                        .weights_format = weights_format::oix},
                       {2, inputs, outputs, {side, side}, {kernel, kernel}}, layout, layout)
          .expect_right();
    }
  }
}

// Groups and phases are merged by weights of 0, and 0 times infinity would be NaN.
TEST(convolution, keeps_an_infinity_to_the_outputs_that_meet_it) {
  for (const auto& [groups, inputs, outputs, stride, format] : {std::tuple{8L, 4L, 4L, 1L, data_format::nxc},
                                                                {8L, 4L, 4L, 2L, data_format::nxc},
                                                                {8L, 3L, 4L, 1L, data_format::nxc},
                                                                {8L, 3L, 4L, 2L, data_format::nxc},
                                                                {1L, 3L, 16L, 2L, data_format::nxc},
                                                                {1L, 6L, 16L, 2L, data_format::nxc},
                                                                {1L, 8L, 16L, 2L, data_format::nxc},
                                                                {1L, 40L, 5L, 1L, data_format::nxc},
                                                                {3L, 1L, 1L, 1L, data_format::nxc},
                                                                {2L, 1L, 1L, 1L, data_format::ncx}}) {
    convolution_case made({.strides = {stride, stride}, .pads_begin = {1, 1}, .groups = groups, .data_format = format},
                          {1, inputs, outputs, {9, 8}, {3, 3}}, dense(data_type::bf16), dense(data_type::bf16));
    for (guarded_tensor* image : {&made.src, &made.diff_dst}) {
      std::vector<double> values = image->read();
      values[values.size() / 2 + 1] = infinity;
      if (inputs > 2 * outputs) values[2] = infinity;  // At the corner, it meets the padding of the other image.
      *image = guarded_tensor(image->layout(), values);
    }
    made.expect_right();
  }
}

TEST(convolution, never_multiplies_an_infinite_weight_by_the_padding) {
  for (const auto& [groups, inputs, outputs] : {std::tuple{3L, 1L, 1L}, {8L, 1L, 1L}, {8L, 4L, 4L}, {1L, 3L, 8L}}) {
    convolution_case made({.pads_begin = {1, 1}, .pads_end = {1, 1}, .groups = groups},
                          {1, inputs, outputs, {16, 3}, {3, 3}}, dense(data_type::f16), dense(data_type::f16));
    std::vector<double> values = made.weights.read();
    values[1] = infinity;
    made.weights = guarded_tensor(made.weights.layout(), values);
    made.expect_right();
  }
}

TEST(convolution, adds_a_bias_and_applies_an_activation_in_every_kernel) {
  for (const auto& [groups, channels] : {std::pair{1, 2}, {16, 1}, {3, 1}, {8, 4}, {2, 64}, {1, 9}}) {
    for (const bool transposed : {false, true}) {
      const convolution_case made(
          {.transposed = transposed, .strides = {1, 2}, .groups = groups, .activation = dnn::activation_function::relu},
          {1, channels, channels, {9, 5}, {3, 1}}, dense(data_type::f16), dense(data_type::f16));
      const guarded_tensor bias = small_integers({data_type::f32, {groups * channels}, {2}}, 4),
                           dst(made.diff_dst.layout());
      dnn::convolution({}, made.given, {made.src.view(), made.weights.view(), dst.view(), bias.view()});
      std::vector<double> expected = made.reference()[0];
      for (std::int64_t i = 0; i < std::ssize(expected); ++i)
        expected[i] = std::max(expected[i] + bias[{i % (groups * channels)}], 0.0);
      EXPECT_TRUE(dst.matches(exactly(expected))) << groups << ' ' << transposed;
    }
  }
}

TEST(convolution, scales_and_shifts_integers) {
  constexpr std::int64_t outputs = 16;
  for (const bool has_zero_points : {false, true}) {
    const convolution_case made({.pads_begin = {1, 1}, .groups = 2, .dst_scale = 16, .dst_zp = -3},
                                {2, 16, outputs / 2, {4, 5}, {2, 2}}, dense(data_type::u8), dense(data_type::s8));
    const guarded_tensor src_scale = floats({}, {0.25}),
                         weight_scales = small_integers({data_type::bf16, {outputs}}, 4);
    const guarded_tensor src_zp({data_type::u8, {1}}, {199}), weight_zp({data_type::s32, {1}}, {-1});
    const guarded_tensor dst({data_type::s8, made.diff_dst.layout().shape()});
    dnn::convolution_op::tensors tensors{made.src.view(),     made.weights.view(), dst.view(), {}, src_scale.view(), {},
                                         weight_scales.view()};
    if (has_zero_points) std::tie(tensors.src_zps, tensors.weight_zps) = std::pair(src_zp.view(), weight_zp.view());
    dnn::convolution({}, made.given, tensors);
    std::vector<double> expected = (has_zero_points ? made.reference(199, -1) : made.reference())[0];
    for (std::int64_t i = 0; i < std::ssize(expected); ++i)
      expected[i] = std::clamp(std::nearbyint(expected[i] / 64 * weight_scales[{i % outputs}] - 3), -128.0, 127.0);
    EXPECT_TRUE(dst.matches(exactly(expected)));
  }
}

std::vector<double> convolved(const dnn::convolution_attributes& given, const std::vector<double>& line,
                              const std::vector<double>& taps) {
  const guarded_tensor src = floats({1, std::ssize(line), 1}, line), weights = floats({std::ssize(taps), 1, 1}, taps);
  const guarded_tensor dst = floats(dnn::convolution_shape(given, src.layout().shape(), weights.layout().shape()));
  dnn::convolution({}, given, {src.view(), weights.view(), dst.view()});
  return dst.read();
}

TEST(convolution, pads_by_the_rule) {
  const std::vector<double> line{1, 2, 3, 4, 5};
  EXPECT_EQ(convolved({.dilations = {3}, .auto_pad = padding_rule::same_upper}, line, {1, 1}),
            (std::vector<double>{3, 5, 7, 3, 4}));
  EXPECT_EQ(convolved({.dilations = {3}, .auto_pad = padding_rule::same_lower}, line, {1, 1}),
            (std::vector<double>{2, 3, 5, 7, 3}));
  EXPECT_EQ(convolved({.pads_begin = {9}, .dilations = {3}, .auto_pad = padding_rule::valid}, line, {1, 1}),
            (std::vector<double>{5, 7}));
  EXPECT_EQ(convolved({.transposed = true, .strides = {2}, .pads_begin = {1}, .pads_end = {1}, .output_padding = {1}},
                      {1, 2}, {1, 2, 3}),
            (std::vector<double>{2, 5, 4, 6}));
}

TEST(convolution, infers_the_shape_of_diff_src) {
  EXPECT_EQ(dnn::convolution_backward_data_shape({.strides = {2}}, {1, 3, 6}, {3, 4, 6}), dimensions({1, 7, 4}));
  EXPECT_EQ(dnn::convolution_backward_data_shape({.strides = {2}, .output_padding = {1}}, {1, 3, 6}, {3, 4, 6}),
            dimensions({1, 8, 4}));
  EXPECT_EQ(dnn::convolution_backward_data_shape({.transposed = true, .strides = {2}, .output_padding = {3}},
                                                 {1, 10, 4}, {3, 4, 6}),
            dimensions({1, 3, 6}));
}

TEST(convolution, sums_nothing_to_zero) {
  const guarded_tensor dst = floats({1, 2, 3}), diff_weights = floats({1, 2, 2}), bias = floats({3}, {1, 2, 3});
  const auto empty = [](const dimensions& shape) { return const_tensor_view(nullptr, {data_type::f32, shape}); };
  dnn::convolution({}, {}, {empty({1, 2, 0}), empty({1, 0, 3}), dst.view(), bias.view()});
  dnn::convolution_backward_weights({}, {}, empty({0, 4, 2}), empty({0, 4, 2}), diff_weights.view());
  EXPECT_EQ(dst.read(), (std::vector<double>{1, 2, 3, 1, 2, 3}));
  EXPECT_EQ(diff_weights.read(), std::vector<double>(4));
}

TEST(convolution, names_what_is_wrong) {
  const tensor_layout src(data_type::f32, {1, 8, 4}), weights(data_type::f32, {3, 4, 6}),
      dst(data_type::f32, {1, 6, 6});
  const auto refuses = [&](const dnn::convolution_attributes& given, const fragments& wanted) {
    return is_refused([&] { dnn::convolution_plan(given, {src, weights, dst}); }, wanted);
  };
  EXPECT_TRUE(refuses({.strides = {2}}, {"convolution: dst has shape [1, 6, 6], and must have [1, 3, 6]"}));
  EXPECT_TRUE(refuses({.strides = {1, 1}}, {"strides = [1, 1]", "1 spatial"}));
  EXPECT_TRUE(refuses({.dilations = {0}}, {"dilations = [0]"}));
  EXPECT_TRUE(refuses({.dilations = {4}}, {"kernel = [3] reaches over 9", "has 8"}));
  EXPECT_TRUE(refuses({.output_padding = {1}}, {"output_padding = [1]", "transposed"}));
  EXPECT_TRUE(refuses({.groups = 4}, {"groups = 4", "6 channels"}));
  EXPECT_TRUE(refuses({.groups = 2}, {"src has 4 channels", "groups = 2 take 8"}));
  EXPECT_TRUE(refuses({.weights_format = weights_format::iox}, {"weights_format = iox", "use xio or oix"}));
  EXPECT_TRUE(refuses({.dst_zp = 1}, {"dst_zp = 1", "f32"}));
  EXPECT_TRUE(
      is_refused([&] { dnn::convolution_plan({}, {src, weights, dst, src}); }, {"bias has shape [1, 8, 4]", "[6]"}));
  EXPECT_TRUE(is_unsupported([&] { dnn::convolution_plan({}, {{data_type::s8, src.shape()}, weights, dst}); },
                             {"weights' type = f32", "s8 or u8"}));
  EXPECT_TRUE(is_refused([&] { dnn::convolution_plan({}, {src, weights, dst}).run({}, {}); }, {"src is null"}));
  EXPECT_TRUE(is_refused([&] { dnn::convolution_backward_data_plan({.output_padding = {1}}, dst, weights, src); },
                         {"convolution_backward_data: diff_src has shape [1, 8, 4]", "gives [1, 9, 4]"}));
  EXPECT_TRUE(is_refused(
      [&] {
        dnn::convolution_backward_weights_plan({.activation = dnn::activation_function::relu}, src, dst, weights);
      },
      {"convolution_backward_weights: activation"}));
  EXPECT_TRUE(is_refused(
      [&] {
        static_cast<void>(
            dnn::convolution_shape({.transposed = true, .pads_begin = {8}}, dst.shape(), weights.shape()));
      },
      {"pads_begin = [8]", "nothing of an axis of 8"}));
}

}  // namespace
}  // namespace gantry::test
