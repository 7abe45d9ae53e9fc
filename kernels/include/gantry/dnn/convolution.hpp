/// \file
/// Convolution and ConvTranspose, over one to three spatial axes. As in every DNN library, the weights are not flipped.
/// The padding has no effect, even beside an infinity.
#pragma once

#include <gantry/core/plan.hpp>
#include <gantry/dnn/activation.hpp>
#include <gantry/dnn/data_format.hpp>
#include <gantry/dnn/padding_rule.hpp>

namespace gantry::dnn {

/// The order of the weights' axes. X stands for the spatial axes, I for src's channels and O for dst's. Whichever of I
/// and O stands next to X counts the channels of one group. `xoi` and `iox` are for a transposed convolution.
enum class weights_format { xio, oix, xoi, iox };

/// Each list has a number for each spatial axis. Empty strides and dilations mean 1, and empty pads mean 0.
struct convolution_attributes {
  bool transposed = false;  ///< ConvTranspose: each element of src adds to a window of dst.
  dimensions strides, pads_begin, pads_end, dilations;
  padding_rule auto_pad = padding_rule::none;
  /// Adds outputs at the end of each axis, in ConvTranspose and in Convolution's backward data.
  dimensions output_padding;
  std::int64_t groups = 1;
  dnn::data_format data_format = data_format::nxc;
  std::optional<dnn::weights_format> weights_format;  ///< The default is xio, or xoi for a transposed convolution.

  // Only the forward pass uses these.
  activation_function activation = activation_function::none;
  float dst_scale = 1;
  std::int64_t dst_zp = 0;
};

/// An integer input stands for (value - zp) scale, and its padding stands for 0. bias has a value for each channel of
/// dst. src has one scale and one zero point. The weights have either one, or one for each channel of dst.
template <class As>
struct convolution_operands {
  typename As::input src, weights;
  typename As::output dst;
  typename As::optional_input bias;
  typename As::optional_input src_scales, src_zps, weight_scales, weight_zps;
  static constexpr std::array names{"src",        "weights", "dst",           "bias",
                                    "src_scales", "src_zps", "weight_scales", "weight_zps"};
};

[[nodiscard]] dimensions convolution_shape(const convolution_attributes& attributes, const dimensions& src,
                                           const dimensions& weights);

/// Returns the shape of diff_src. With strides, several shapes give the same diff_dst, and `output_padding` chooses
/// among them.
[[nodiscard]] dimensions convolution_backward_data_shape(const convolution_attributes& attributes,
                                                         const dimensions& diff_dst, const dimensions& weights);

/// Computes dst = activation(the sum of src times weights over a window + bias) / dst_scale + dst_zp.
struct convolution_op : tensor_operation<convolution_attributes, convolution_operands> {
  static constexpr const char* name = "convolution";
};
using convolution_plan = plan<convolution_op>;
inline constexpr one_line_call<convolution_op> convolution;

template <class As>
struct convolution_backward_data_operands {
  typename As::input diff_dst, weights;
  typename As::output diff_src;
  static constexpr std::array names{"diff_dst", "weights", "diff_src"};
};

/// Computes the gradient of src. The shape of diff_src takes the place of oneDNN's dst_shape.
struct convolution_backward_data_op : tensor_operation<convolution_attributes, convolution_backward_data_operands> {
  static constexpr const char* name = "convolution_backward_data";
};
using convolution_backward_data_plan = plan<convolution_backward_data_op>;
inline constexpr one_line_call<convolution_backward_data_op> convolution_backward_data;

template <class As>
struct convolution_backward_weights_operands {
  typename As::input src, diff_dst;
  typename As::output diff_weights;
  static constexpr std::array names{"src", "diff_dst", "diff_weights"};
};

/// Computes the gradient of the weights. The shape of diff_weights takes the place of oneDNN's weights_shape. For the
/// gradient of the bias, use bias_add_backward.
struct convolution_backward_weights_op
    : tensor_operation<convolution_attributes, convolution_backward_weights_operands> {
  static constexpr const char* name = "convolution_backward_weights";
};
using convolution_backward_weights_plan = plan<convolution_backward_weights_op>;
inline constexpr one_line_call<convolution_backward_weights_op> convolution_backward_weights;

}  // namespace gantry::dnn
