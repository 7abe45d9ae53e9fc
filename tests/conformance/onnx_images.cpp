#include <gantry/dnn.hpp>

#include "tests/conformance/onnx_operators.hpp"

namespace gantry::test {
namespace {

void run_batch_norm(onnx_case& node) {
  const dnn::batch_norm_attributes attributes{float(node.number("epsilon", 1e-5)), float(node.number("momentum", 0.9)),
                                              dnn::data_format::ncx};
  const tensor_view src = real(node, 0), gamma = real(node, 1), beta = real(node, 2);
  if (node.integer("training_mode", 0) == 0)
    return dnn::batch_norm_inference({}, attributes, {src, real(node, 3), real(node, 4), node.result(), gamma, beta});
  const auto running = [&](std::size_t index) -> std::optional<tensor_view> {
    if (!node.has_output(index)) return std::nullopt;
    cast({}, {}, real(node, 2 + index), node.result(index));
    return node.result(index);
  };
  dnn::batch_norm_training({}, attributes, {src, node.result(), gamma, beta, {}, {}, running(1), running(2)});
}

/// InstanceNormalization has a group for each channel.
void run_group_norm(onnx_case& node) {
  if (node.op_type == "GroupNormalization" && node.opset < 21) throw not_offered("a gamma for each group");
  const dnn::group_norm_attributes attributes{node.integer("num_groups", std::ssize(node.input(1).values)),
                                              float(node.number("epsilon", 1e-5)), true, false, dnn::data_format::ncx};
  dnn::group_norm({}, attributes, {real(node, 0), node.result(), real(node, 1), real(node, 2)});
}

/// For a pooling or a convolution.
template <class Attributes>
Attributes with_windows(onnx_case& node, Attributes attributes) {
  using enum dnn::padding_rule;
  const indices pads = node.integers("pads");
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  attributes.strides = node.integers("strides");
  attributes.pads_begin = indices(pads.begin(), middle);
  attributes.pads_end = indices(middle, pads.end());
  attributes.dilations = node.integers("dilations");
  attributes.auto_pad = choice<dnn::padding_rule>(
      node, "auto_pad", {{"NOTSET", none}, {"VALID", valid}, {"SAME_UPPER", same_upper}, {"SAME_LOWER", same_lower}});
  attributes.data_format = dnn::data_format::ncx;
  return attributes;
}

runner pool(dnn::pool_function function) {
  return [=](onnx_case& node) {
    auto attributes = with_windows(node, dnn::pool_attributes{function, node.integers("kernel_shape")});
    if (node.integer("ceil_mode", 0) != 0) attributes.rounding_type = dnn::window_rounding::ceil_inside;
    if (function == dnn::pool_function::average) attributes.exclude_pad = node.integer("count_include_pad", 0) == 0;
    dnn::pool({}, attributes, node.source(0), node.result());
  };
}

dnn::convolution_attributes convolution_attributes_of(onnx_case& node, bool transposed = false) {
  node.integers("kernel_shape");  // The weights have it.
  return with_windows(node, dnn::convolution_attributes{
                                .transposed = transposed,
                                .output_padding = node.integers("output_padding"),
                                .groups = node.integer("group", 1),
                                .weights_format = transposed ? dnn::weights_format::iox : dnn::weights_format::oix});
}

/// ConvTranspose's output_shape takes the place of its pads. Where it asks for more than there is, the end grows.
void pad_to_output_shape(onnx_case& node, dnn::convolution_attributes& attributes) {
  const indices wanted = node.integers("output_shape");
  if (wanted.empty()) return;
  const bool is_upper = std::exchange(attributes.auto_pad, dnn::padding_rule::none) == dnn::padding_rule::same_upper;
  attributes.pads_begin = attributes.pads_end = {};
  const dimensions whole = dnn::convolution_shape(attributes, node.input(0).shape, node.input(1).shape);
  indices before, after, added(attributes.output_padding.begin(), attributes.output_padding.end());
  added.resize(whole.size() - 2);
  for (int axis = 0; axis < std::ssize(added); ++axis) {
    const std::int64_t surplus = whole[2 + axis] - wanted.at(wanted.size() - added.size() + axis);
    const std::int64_t cut = std::max<std::int64_t>(surplus, 0);
    before.push_back(is_upper ? cut / 2 : cut - cut / 2);
    after.push_back(cut - before.back());
    added[axis] += cut - surplus;
  }
  attributes.pads_begin = before;
  attributes.pads_end = after;
  attributes.output_padding = added;
}

runner convolution(bool transposed) {
  return [=](onnx_case& node) {
    dnn::convolution_attributes attributes = convolution_attributes_of(node, transposed);
    if (transposed) pad_to_output_shape(node, attributes);
    dnn::convolution({}, attributes, {real(node, 0), real(node, 1), node.result(), optional_source(node, 2)});
  };
}

void run_conv_integer(onnx_case& node) {
  dnn::convolution({}, convolution_attributes_of(node),
                   {.src = node.source(0),
                    .weights = node.source(1),
                    .dst = node.result(),
                    .src_zps = optional_source(node, 2),
                    .weight_zps = optional_source(node, 3)});
}

void run_qlinear_conv(onnx_case& node) {
  if (node.has_input(8)) throw not_offered("QLinearConv with an integer bias");
  dnn::convolution_attributes attributes = convolution_attributes_of(node);
  attributes.dst_scale = static_cast<float>(node.input(6).values.at(0));
  attributes.dst_zp = std::llround(node.input(7).values.at(0));
  dnn::convolution({}, attributes,
                   {node.source(0),
                    node.source(3),
                    node.result(),
                    {},
                    node.source(1),
                    node.source(2),
                    node.source(4),
                    node.source(5)});
}

void run_resize(onnx_case& node) {
  if (node.opset < 11) throw not_offered("Resize before opset 11, whose coordinates are asymmetric");
  const dimensions &from = node.input(0).shape, &to = node.wanted().shape;
  if (from.size() < 3 || from.size() > 5 || from[0] != to[0] || from[1] != to[1])
    throw not_offered("Resize of other axes than the spatial ones");
  dnn::interpolate_attributes attributes{
      .mode = choice<dnn::interpolation>(
          node, "mode", {{"nearest", dnn::interpolation::nearest}, {"linear", dnn::interpolation::linear}}),
      .sizes = indices(to.begin() + 2, to.end()),
      .coordinate_transformation_mode = choice<dnn::coordinate_rule>(
          node, "coordinate_transformation_mode",
          {{"half_pixel", dnn::coordinate_rule::half_pixel}, {"align_corners", dnn::coordinate_rule::align_corners}}),
      .nearest_tie = choice<dnn::tie_rule>(
          node, "nearest_mode",
          {{"round_prefer_floor", dnn::tie_rule::down}, {"round_prefer_ceil", dnn::tie_rule::up}}),
      .data_format = dnn::data_format::ncx};

  const indices axes = node.integers("axes");
  const std::vector<double> scales = node.has_input(2) ? node.input(2).values : std::vector<double>();
  if (!scales.empty()) {
    attributes.sizes = {};
    attributes.scales.assign(from.size() - 2, 1);
  }
  for (int i = 0; i < std::ssize(scales); ++i) {
    const int axis = axes.empty() ? i : static_cast<int>((axes.at(i) + from.size()) % from.size());
    if (axis >= 2) attributes.scales.at(axis - 2) = static_cast<float>(scales[i]);
    // ONNX then aligns the last corner with a fraction of an output. We align it with the last output, as PyTorch does.
    if (attributes.coordinate_transformation_mode == dnn::coordinate_rule::align_corners &&
        static_cast<double>(from[axis]) * scales[i] != static_cast<double>(to[axis]))
      throw not_offered("Resize with aligned corners, by a scale that gives no whole extent");
  }
  if (node.text("keep_aspect_ratio_policy", "stretch") != "stretch" && from[2] * to[3] != from[3] * to[2])
    throw not_offered("Resize to an aspect ratio that gives no whole extent");
  dnn::interpolate({}, attributes, real(node, 0), node.result());
}

}  // namespace

const operator_table& image_operators() {
  static const operator_table all{
      {"BatchNormalization", {run_batch_norm, close}},
      {"GroupNormalization", {run_group_norm, close}},
      {"InstanceNormalization", {run_group_norm, close}},

      {"MaxPool", {pool(dnn::pool_function::max)}},
      {"AveragePool", {pool(dnn::pool_function::average), 1e-4}},  // One case is written to four places.
      {"Conv", {convolution(false), close}},
      {"ConvTranspose", {convolution(true), close}},
      {"ConvInteger", {run_conv_integer}},
      {"QLinearConv", {run_qlinear_conv}},
      {"Resize", {run_resize, close}}};
  return all;
}

}  // namespace gantry::test
