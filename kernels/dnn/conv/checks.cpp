#include "kernels/dnn/conv/checks.hpp"

#include "kernels/dnn/matmul/epilogue_checks.hpp"

namespace gantry::detail {
namespace {

using enum convolution_task;

/// Describes a gather or a scatter from `input`, with everything but its output's strides. ConvTranspose's weights lie
/// like those of the Convolution whose backward data it is. So the task alone says which of the weights' axes meets the
/// input.
convolution geometry_of(const tensor_checks& require, convolution_task task, const dnn::convolution_attributes& given,
                        const named_layout& input, const named_layout& weights) {
  using enum dnn::weights_format;
  convolution shape{
      .task = task, .input = {require, given.data_format, input.field, input.layout}, .groups = given.groups};
  const dnn::weights_format format = given.weights_format.value_or(given.transposed ? xoi : xio);
  constexpr std::array names{"xio", "oix", "xoi", "iox"};
  require.choice("weights_format", format, {names[0], names[1], names[2], names[3]});
  const char* const name = names.at(static_cast<std::size_t>(format));
  if (given.transposed != (format == xoi || format == iox)) {
    require.refuse("weights_format = ", name, " does not go with transposed = ",
                   given.transposed ? "true; use xoi or iox" : "false; use xio or oix");
  }
  const dimensions &extents = weights.layout.shape(), &strides = weights.layout.strides();
  const int rank = shape.input.rank;
  if (extents.size() != rank + 2) {
    require.refuse(weights.field, " has shape ", extents, ", and must have as many axes as ", input.field, ", ",
                   input.layout.shape());
  }

  const bool is_kernel_first = format == xio || format == xoi;
  const int all_groups = is_kernel_first ? rank + 1 : 0, one_group = is_kernel_first ? rank : 1;
  const int first_tap = is_kernel_first ? 0 : 2;
  if (given.groups < 1 || extents[all_groups] % given.groups != 0 || given.groups > max_spatial_extent) {
    require.refuse("groups = ", given.groups, " must lie from 1 to 2^29 and divide the ", extents[all_groups],
                   " channels of ", weights.field, " ", extents, " in format ", name);
  }
  const std::int64_t per_group = extents[all_groups] / given.groups;
  require.reach("groups", given.groups, extents[one_group]);
  const std::int64_t inputs = task == gather ? extents[one_group] * given.groups : extents[all_groups];
  if (shape.input.channels != inputs) {
    require.refuse(input.field, " has ", shape.input.channels, " channels, and ", weights.field, " ", extents,
                   " in format ", name, " with groups = ", given.groups, " take ", inputs);
  }
  shape.weights = {nullptr, weights.layout.type(), per_group * strides[all_groups],
                   strides[task == gather ? all_groups : one_group], strides[task == gather ? one_group : all_groups]};
  std::copy_n(strides.begin() + first_tap, rank, shape.weights.tap_strides.end() - rank);

  shape.over = {require, std::span(extents.begin() + first_tap, rank), given, rank};
  shape.output = shape.input;
  shape.output.channels = task == gather ? extents[all_groups] : extents[one_group] * given.groups;
  const point output_padding = checked_point(require, "output_padding", given.output_padding, rank, 0, 0);
  if (task == gather) shape.over.slide_over(require, shape.input, given.auto_pad);
  shape.output.extents =
      task == gather ? shape.over.counts : shape.over.spread_from(require, shape.input, given.auto_pad, output_padding);
  return shape;
}

convolution forward_geometry(const tensor_checks& require, const dnn::convolution_attributes& given,
                             const named_layout& src, const named_layout& weights) {
  return geometry_of(require, given.transposed ? scatter : gather, given, src, weights);
}

dimensions output_shape(const convolution& shape, const dnn::convolution_attributes& given) {
  return shape.output.shape_with(given.data_format, shape.output.extents);
}

void refuse_idle_output_padding(const tensor_checks& require, const dnn::convolution_attributes& given) {
  if (!given.transposed && std::ranges::any_of(given.output_padding, [](std::int64_t each) { return each != 0; }))
    require.refuse("output_padding = ", given.output_padding, " is for transposed = true, or for the backward data");
}

/// Describes the forward convolution whose gradient is asked for, with diff_dst as its output.
convolution forward_of_gradient(const tensor_checks& require, const dnn::convolution_attributes& given,
                                const named_layout& src, const named_layout& weights, const tensor_layout& diff_dst) {
  for (const auto& [field, layout] : named_layouts{src, weights, {"diff_dst", diff_dst}})
    require.working_type(field, layout);
  if (given.activation != dnn::activation_function::none || given.dst_scale != 1 || given.dst_zp != 0)
    require.refuse("activation, dst_scale and dst_zp are for the forward; apply unary_backward to diff_dst first");
  convolution shape = forward_geometry(require, given, src, weights);
  require.shape("diff_dst", diff_dst, output_shape(shape, given));
  shape.output = {require, given.data_format, "diff_dst", diff_dst};
  return shape;
}

/// Turns a gather into the scatter that links the same elements in the other direction, or back.
convolution reversed(convolution shape) {
  shape.task = shape.task == gather ? scatter : gather;
  std::swap(shape.input, shape.output);
  std::swap(shape.weights.input_stride, shape.weights.output_stride);
  return shape;
}

void check_forward_types(const dnn::convolution_attributes& given, const dnn::convolution_op::layouts& layouts) {
  using enum data_type;
  constexpr tensor_checks require = forward_checks;
  const data_type src = layouts.src.type();
  require.type_of("src", src, std::array{f32, f16, bf16, s8, u8});
  if (is_integer(src)) {
    require.type("beside an integer src, weights' type", layouts.weights.type(), std::array{s8, u8});
    require.type_of("dst", layouts.dst.type(), std::array{f32, f16, bf16, s32, s8, u8});
  } else {
    require.working_type("weights", layouts.weights);
    require.working_type("dst", layouts.dst);
    if (layouts.src_scales || layouts.weight_scales)
      require.refuse("scales are given, and ", name_of(src), " takes none; only integers do");
  }
  check_zero_points(require, "src_zps", layouts.src_zps, src);
  check_zero_points(require, "weight_zps", layouts.weight_zps, layouts.weights.type());
  check_finish(require, given.activation, given.dst_scale, given.dst_zp, layouts.dst.type());
}

channel_numbers checked_numbers(const char* field, const std::optional<tensor_layout>& layout,
                                std::span<const data_type> types, std::int64_t channels) {
  if (!layout) return {};
  forward_checks.type_of(field, layout->type(), types);
  if (layout->element_count() == 1) return {nullptr, layout->type()};
  forward_checks.shape(field, *layout, {channels});
  return {nullptr, layout->type(), layout->strides()[0], channels - 1};
}

}  // namespace

convolution checked_forward(const dnn::convolution_attributes& given, const dnn::convolution_op::layouts& layouts) {
  constexpr tensor_checks require = forward_checks;
  check_forward_types(given, layouts);
  refuse_idle_output_padding(require, given);
  convolution shape = forward_geometry(require, given, {"src", layouts.src}, {"weights", layouts.weights});
  require.output("dst", layouts.dst, output_shape(shape, given));
  shape.output = {require, given.data_format, "dst", layouts.dst};

  const std::int64_t channels = shape.output.channels;
  if (layouts.bias) require.shape("bias", *layouts.bias, {channels});
  shape.bias = checked_numbers("bias", layouts.bias, working_types, channels);
  shape.input_scale = checked_numbers("src_scales", layouts.src_scales, scale_types, 1);
  shape.input_zero_point = checked_numbers("src_zps", layouts.src_zps, integer_types, 1);
  shape.weight_scales = checked_numbers("weight_scales", layouts.weight_scales, scale_types, channels);
  shape.weight_zero_points = checked_numbers("weight_zps", layouts.weight_zps, integer_types, channels);
  shape.activation = given.activation;
  shape.output_scale = given.dst_scale;
  shape.output_zero_point = static_cast<float>(given.dst_zp);
  if (shape.keeps_integer_sums()) {
    check_sums_fit_s32(require, "taps times the channels of a group", shape.taps() * shape.group_inputs(),
                       shape.input_types(), shape.weight_types());
  }
  return shape;
}

convolution checked_backward_data(const dnn::convolution_attributes& given, const tensor_layout& diff_dst,
                                  const tensor_layout& weights, const tensor_layout& diff_src) {
  const convolution forward =
      forward_of_gradient(data_checks, given, {"diff_src", diff_src}, {"weights", weights}, diff_dst);
  data_checks.output("diff_src", diff_src, diff_src.shape());
  if (!given.transposed && given.output_padding.size() > 0) {
    const dimensions inferred = dnn::convolution_backward_data_shape(given, diff_dst.shape(), weights.shape());
    if (inferred != diff_src.shape()) {
      data_checks.refuse("diff_src has shape ", diff_src.shape(), ", and output_padding = ", given.output_padding,
                         " gives ", inferred);
    }
  }
  return reversed(forward);
}

convolution checked_backward_weights(const dnn::convolution_attributes& given, const tensor_layout& src,
                                     const tensor_layout& diff_dst, const tensor_layout& diff_weights) {
  refuse_idle_output_padding(weights_checks, given);
  convolution shape =
      forward_of_gradient(weights_checks, given, {"src", src}, {"diff_weights", diff_weights}, diff_dst);
  weights_checks.output("diff_weights", diff_weights, diff_weights.shape());
  if (given.transposed) shape = reversed(shape);
  shape.task = correlate;
  return shape;
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions convolution_shape(const convolution_attributes& attributes, const dimensions& src,
                             const dimensions& weights) {
  return detail::output_shape(
      detail::forward_geometry(detail::forward_checks, attributes, {"src", {data_type::f32, src}},
                               {"weights", {data_type::f32, weights}}),
      attributes);
}

dimensions convolution_backward_data_shape(const convolution_attributes& attributes, const dimensions& diff_dst,
                                           const dimensions& weights) {
  using enum detail::convolution_task;
  detail::convolution shape =
      detail::geometry_of(detail::data_checks, attributes.transposed ? gather : scatter, attributes,
                          {"diff_dst", {data_type::f32, diff_dst}}, {"weights", {data_type::f32, weights}});
  if (attributes.transposed) {  // The output_padding holds no window, however long it is.
    for (int i = 0; i < attributes.output_padding.size(); ++i) {
      int& extent = shape.input.extents.at(3 - shape.input.rank + i);
      extent = std::max(extent - static_cast<int>(attributes.output_padding[i]), 0);
    }
    shape.over.slide_over(detail::data_checks, shape.input, attributes.auto_pad);
    shape.output.extents = shape.over.counts;
  }
  return detail::output_shape(shape, attributes);
}

}  // namespace gantry::dnn
