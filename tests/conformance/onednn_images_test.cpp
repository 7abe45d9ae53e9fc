// Operations on images, with seeded random attributes, against oneDNN Graph.
#include "tests/conformance/onednn_graph.hpp"

namespace gantry::test {
namespace {

using dnn::data_format;

/// Fills in what pooling and convolution share, and returns it as oneDNN spells it.
template <class Attributes>
onednn_attributes choose_windows(dice& random, std::int64_t rank, Attributes& given) {
  constexpr std::array rules{"None", "VALID", "SAME_UPPER", "SAME_LOWER"};
  const std::int64_t rule = std::max<std::int64_t>(random.between(-2, 3), 0);
  given.strides = random.each_between(rank, 1, 3);
  given.pads_begin = random.each_between(rank, 0, 1);
  given.pads_end = random.each_between(rank, 0, 1);
  given.auto_pad = static_cast<dnn::padding_rule>(rule);
  given.data_format = random.format();
  return {{ATTRIBUTE(strides), given.strides},
          {ATTRIBUTE(pads_begin), given.pads_begin},
          {ATTRIBUTE(pads_end), given.pads_end},
          {ATTRIBUTE(auto_pad), std::string(rules.at(rule))},
          {ATTRIBUTE(data_format), name_in_onednn(given.data_format)}};
}

onednn_attributes with(onednn_attributes attributes, const onednn_attributes& more) {
  attributes.insert(more.begin(), more.end());
  return attributes;
}

TEST(onednn, convolution) {
  for_each_seed(96, [](dice& random, unsigned seed) {
    const std::int64_t rank = random.between(1, 3), inputs = random.between(1, 5), outputs = random.between(1, 5);
    const bool transposed = seed % 2 == 1, is_kernel_first = seed / 2 % 2 == 0;
    dnn::convolution_attributes given{.transposed = transposed,
                                      .dilations = random.each_between(rank, 1, random.between(1, 2)),
                                      .groups = random.between(1, 2),
                                      .weights_format = static_cast<dnn::weights_format>(seed % 2 * 2 + seed / 2 % 2)};
    constexpr std::array formats{"XIO", "XOI", "OIX", "IOX"};
    const onednn_attributes shared =
        with(choose_windows(random, rank, given), {{ATTRIBUTE(dilations), given.dilations},
                                                   {ATTRIBUTE(groups), given.groups},
                                                   {ATTRIBUTE(weights_format), std::string(formats.at(seed % 4))}});
    indices of_weights = random.each_between(rank, 1, 3);
    const std::int64_t all = given.groups * (transposed ? inputs : outputs), one = transposed ? outputs : inputs;
    is_kernel_first ? of_weights.insert(of_weights.end(), {one, all})
                    : of_weights.insert(of_weights.begin(), {all, one});
    const guarded_tensor src =
        random.tensor(image_shape(given.data_format, 2, given.groups * inputs, random.each_between(rank, 5, 6)));
    const guarded_tensor weights = random.tensor(of_weights), bias = random.tensor({given.groups * outputs});

    dnn::convolution_attributes padded = given;  // oneDNN has output_padding in ConvTranspose's forward alone.
    indices beyond(rank);
    for (int axis = 0; axis < rank && transposed; ++axis) beyond[axis] = random.between(0, given.strides[axis] - 1);
    padded.output_padding = beyond;
    const guarded_tensor dst = floats(dnn::convolution_shape(padded, shape_of(src), of_weights));
    dnn::convolution({}, padded, {src.view(), weights.view(), dst.view(), bias.view()});
    EXPECT_TRUE(transposed ? matches_onednn(dnnl_graph_op_conv_transpose,
                                            with(shared, {{ATTRIBUTE(output_padding), padded.output_padding}}),
                                            {src, weights, bias}, {dst})
                           : matches_onednn(dnnl_graph_op_convolution, shared, {src, weights, bias}, {dst}));

    // In oneDNN 3.11.1, ConvTranspose's gradients take other pads for SAME than its forward does.
    if (transposed && given.auto_pad >= dnn::padding_rule::same_upper) return;
    const guarded_tensor diff_dst =
        random.tensor(dnn::convolution_shape(given, shape_of(src), of_weights), -0.25, 0.25);
    const guarded_tensor diff_src(src.layout()), diff_weights(weights.layout());
    dnn::convolution_backward_data({}, given, diff_dst.view(), weights.view(), diff_src.view());
    dnn::convolution_backward_weights({}, given, src.view(), diff_dst.view(), diff_weights.view());
    if (!transposed && given.groups == 1) {  // It compiles this one without groups alone,
      EXPECT_TRUE(matches_onednn(
          dnnl_graph_op_convolution_backward_data,
          with(shared, {{ATTRIBUTE(dst_shape), shape_of(src)}, {ATTRIBUTE(output_padding), padded.output_padding}}),
          {diff_dst, weights}, {diff_src}));
    } else if (transposed && std::ranges::max(given.dilations) == 1) {  // and this one loses its dilations.
      EXPECT_TRUE(matches_onednn(dnnl_graph_op_conv_transpose_backward_data, shared, {diff_dst, weights}, {diff_src}));
    }
    // Other seeds can fail here: oneDNN is wrong for some 1x1 kernels with strides such as {1, 2}.
    EXPECT_TRUE(matches_onednn(
        transposed ? dnnl_graph_op_conv_transpose_backward_weights : dnnl_graph_op_convolution_backward_weights,
        with(shared, {{ATTRIBUTE(weights_shape), dimensions(of_weights)}}), {src, diff_dst}, {diff_weights}));
  });
}

TEST(onednn, pool) {
  for_each_seed(48, [](dice& random, unsigned seed) {
    const std::int64_t rank = random.between(1, 3);
    const bool averages = seed % 2 == 1, rounds_up = seed % 3 == 0;
    dnn::pool_attributes given{
        .function = averages ? dnn::pool_function::average : dnn::pool_function::max,
        .kernel = random.each_between(rank, rounds_up ? 4 : 2, 4),  // It refuses pads as long as the kernel.

        .rounding_type = rounds_up ? dnn::window_rounding::ceil : dnn::window_rounding::floor};
    onednn_attributes shared = with(choose_windows(random, rank, given), {{ATTRIBUTE(kernel), given.kernel}});
    if (averages)
      shared[ATTRIBUTE(exclude_pad)] =
          given.exclude_pad.emplace(rounds_up || random.heads());  // As far as oneDNN goes.
    if (!averages) shared[ATTRIBUTE(dilations)] = given.dilations = random.each_between(rank, 1, rounds_up ? 1 : 2);
    const guarded_tensor src =
        random.tensor(image_shape(given.data_format, 2, random.between(3, 4), random.each_between(rank, 7, 10)));
    const guarded_tensor dst = floats(dnn::pool_shape(given, shape_of(src)));
    dnn::pool({}, given, src.view(), dst.view());
    EXPECT_TRUE(matches_onednn(averages ? dnnl_graph_op_avg_pool : dnnl_graph_op_max_pool,
                               with(shared, {{ATTRIBUTE(rounding_type), std::string(rounds_up ? "ceil" : "floor")}}),
                               {src}, {dst}));
    if (rounds_up) return;  // Its backward has no rounding_type.

    const guarded_tensor diff_dst = random.tensor(shape_of(dst)), diff_src(src.layout());
    dnn::pool_backward({}, given, src.view(), diff_dst.view(), diff_src.view());
    EXPECT_TRUE(averages ? matches_onednn(dnnl_graph_op_avg_pool_backward,
                                          with(shared, {{ATTRIBUTE(src_shape), shape_of(src)}}), {diff_dst}, {diff_src})
                         : matches_onednn(dnnl_graph_op_max_pool_backward, shared, {src, diff_dst}, {diff_src}));
  });
}

TEST(onednn, interpolate) {
  for_each_seed(32, [](dice& random, unsigned seed) {
    constexpr std::array modes{"nearest", "linear", "bilinear", "trilinear"};
    const std::int64_t mode = seed % 4, rank = mode < 2 ? random.between(1, 3) : mode;
    dnn::interpolate_attributes given{
        .mode = static_cast<dnn::interpolation>(mode), .data_format = random.format(), .recompute_scales = true};
    onednn_attributes attributes{{ATTRIBUTE(mode), std::string(modes.at(mode))},
                                 {ATTRIBUTE(data_format), name_in_onednn(given.data_format)}};
    if (random.heads()) {
      attributes[ATTRIBUTE(sizes)] = given.sizes = random.each_between(rank, 1, 9);
    } else {
      for (std::int64_t axis = 0; axis < rank; ++axis) given.scales.push_back(random.real(0.5, 2.5));
      attributes[ATTRIBUTE(scales)] = given.scales;
    }
    const guarded_tensor src =
        random.tensor(image_shape(given.data_format, 2, random.between(3, 4), random.each_between(rank, 2, 6)));
    const guarded_tensor dst = floats(dnn::interpolate_shape(given, shape_of(src))),
                         diff_dst = random.tensor(shape_of(dst)), diff_src(src.layout());
    dnn::interpolate({}, given, src.view(), dst.view());
    dnn::interpolate_backward({}, given, diff_dst.view(), diff_src.view());
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_interpolate, attributes, {src}, {dst}));
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_interpolate_backward, attributes, {src, diff_dst}, {diff_src}));
  });
}

TEST(onednn, batch_norm) {
  for_each_seed(12, [](dice& random, unsigned /*seed*/) {
    const dnn::batch_norm_attributes given{random.real(0.01f, 1), random.real(0, 1), random.format()};
    const onednn_attributes shared{{ATTRIBUTE(epsilon), given.epsilon},
                                   {ATTRIBUTE(data_format), name_in_onednn(given.data_format)}};
    const std::int64_t channels = random.between(3, 8);
    const guarded_tensor src =
        random.tensor(image_shape(given.data_format, 3, channels, random.each_between(random.between(2, 3), 2, 5)));
    const guarded_tensor gamma = random.tensor({channels}), beta = random.tensor({channels});
    const guarded_tensor old_mean = random.tensor({channels}), old_variance = random.tensor({channels}, 0.5, 2),
                         inferred(src.layout());
    dnn::batch_norm_inference(
        {}, given, {src.view(), old_mean.view(), old_variance.view(), inferred.view(), gamma.view(), beta.view()});
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_batch_norm_inference, shared, {src, gamma, beta, old_mean, old_variance},
                               {inferred}));

    const guarded_tensor dst(src.layout()), mean(gamma.layout()), variance(gamma.layout());
    dnn::batch_norm_training({}, given,
                             {src.view(), dst.view(), gamma.view(), beta.view(), mean.view(), variance.view(),
                              old_mean.view(), old_variance.view()});
    EXPECT_TRUE(
        matches_onednn(dnnl_graph_op_batch_norm_forward_training, with(shared, {{ATTRIBUTE(momentum), given.momentum}}),
                       {src, old_mean, old_variance, gamma, beta}, {dst, old_mean, old_variance, mean, variance}));

    const guarded_tensor saved_mean(gamma.layout(), mean.read()), saved_variance(gamma.layout(), variance.read());
    const guarded_tensor diff_dst = random.tensor(shape_of(src)), diff_src(src.layout()), diff_gamma(gamma.layout()),
                         diff_beta(gamma.layout());
    dnn::batch_norm_backward({}, given,
                             {src.view(), diff_dst.view(), mean.view(), variance.view(), diff_src.view(), gamma.view(),
                              diff_gamma.view(), diff_beta.view()});
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_batch_norm_backward, shared,
                               {src, diff_dst, saved_mean, saved_variance, gamma}, {diff_src, diff_gamma, diff_beta}));
  });
}

TEST(onednn, group_norm) {
  for_each_seed(16, [](dice& random, unsigned seed) {
    const dnn::group_norm_attributes given{random.between(1, 3), random.real(0.01f, 1), seed % 2 == 0,
                                           seed / 2 % 2 == 0, random.format()};
    const std::int64_t channels = given.groups * random.between(1, 4);
    const guarded_tensor src = random.tensor(image_shape(given.data_format, 2, channels, random.each_between(2, 2, 5)));
    const guarded_tensor gamma = random.tensor({channels}), beta = random.tensor({channels});
    const guarded_tensor dst(src.layout()), mean = floats({2, given.groups}), variance(mean.layout());
    dnn::layer_norm_op::tensors tensors{src.view(), dst.view()};
    if (given.use_affine) std::tie(tensors.gamma, tensors.beta) = std::pair(gamma.view(), beta.view());
    if (given.keep_stats) std::tie(tensors.mean, tensors.variance) = std::pair(mean.view(), variance.view());
    dnn::group_norm({}, given, tensors);
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_group_norm,
                               {{ATTRIBUTE(groups), given.groups},
                                {ATTRIBUTE(epsilon), given.epsilon},
                                {ATTRIBUTE(use_affine), given.use_affine},
                                {ATTRIBUTE(keep_stats), given.keep_stats},
                                {ATTRIBUTE(data_format), name_in_onednn(given.data_format)}},
                               given.use_affine ? tensor_list{src, gamma, beta} : tensor_list{src},
                               given.keep_stats ? tensor_list{dst, mean, variance} : tensor_list{dst}));
  });
}

TEST(onednn, bias_add_and_prelu) {
  for_each_seed(16, [](dice& random, unsigned /*seed*/) {
    const data_format format = random.format();
    const onednn_attributes shared{{ATTRIBUTE(data_format), name_in_onednn(format)}};
    const guarded_tensor src = random.tensor(image_shape(format, 2, 5, random.each_between(2, 2, 4))),
                         diff_dst = random.tensor(shape_of(src));
    const guarded_tensor numbers = random.tensor({5}), biased(src.layout()), diff_bias(numbers.layout());
    dnn::bias_add({}, {format}, src.view(), numbers.view(), biased.view());
    dnn::bias_add_backward({}, {format}, diff_dst.view(), diff_bias.view());
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_bias_add, shared, {src, numbers}, {biased}));
    const dimensions others{0, 2, format == data_format::ncx ? 3 : 1};  // It runs BiasAddBackward only in a fusion.
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_reduce_sum, {{ATTRIBUTE(axes), others}}, {diff_dst}, {diff_bias}));

    const bool is_per_channel = random.heads();
    const guarded_tensor slope = random.tensor({is_per_channel ? 5 : shape_of(src)[3]});
    const guarded_tensor dst(src.layout()), diff_src(src.layout()), diff_slope(numbers.layout());
    dnn::prelu({}, {format, is_per_channel}, src.view(), slope.view(), dst.view());
    dnn::prelu_backward({}, {format}, src.view(), numbers.view(), diff_dst.view(), diff_src.view(), diff_slope.view());
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_prelu, with(shared, {{ATTRIBUTE(per_channel_broadcast), is_per_channel}}),
                               {src, slope}, {dst}));
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_prelu_backward, shared, {src, numbers, diff_dst}, {diff_src, diff_slope}));
  });
}

}  // namespace
}  // namespace gantry::test
