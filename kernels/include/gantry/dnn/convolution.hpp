// Convolution and ConvTranspose, over one to three spatial axes:
//
//   dst = activation(the sum over a window of src weights + bias) / dst_scale + dst_zp
//
// As in every DNN library, the weights are not flipped. The padding has no effect, even beside an infinity.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/detail/operand_kinds.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/dnn/activation.hpp>
#include <gantry/dnn/data_format.hpp>
#include <gantry/dnn/padding_rule.hpp>

namespace gantry::dnn {

/// The weights' axes: X for the kernel's, I for src's channels and O for dst's. Of I and O, the one that stands next to
/// X counts the channels of one group. The last two are for a transposed convolution.
enum class weights_format { xio, oix, xoi, iox };

/// Each list has a number for each spatial axis. Left empty, strides and dilations are 1, and pads 0.
struct convolution_attributes {
  bool transposed = false;  ///< ConvTranspose: each element of src adds to a window of dst.
  dimensions strides, pads_begin, pads_end, dilations;
  padding_rule auto_pad = padding_rule::none;
  dimensions output_padding;  ///< Further outputs at the end, for ConvTranspose and for Convolution's backward data.
  std::int64_t groups = 1;
  dnn::data_format data_format = data_format::nxc;
  std::optional<dnn::weights_format> weights_format;  ///< By default xio, or xoi where it is transposed.

  // For the forward alone.
  activation_function activation = activation_function::none;
  float dst_scale = 1;
  std::int64_t dst_zp = 0;
};

/// An integer input stands for (value - zp) scale, and padding for 0. bias has a value for each channel of dst, src's
/// scale and zero point are single values, and those of the weights are either.
template <class As>
struct convolution_operands {
  typename As::input src, weights;
  typename As::output dst;
  typename As::optional_input bias;
  typename As::optional_input src_scales, src_zps, weight_scales, weight_zps;
};

using convolution_layouts = convolution_operands<detail::as_layouts>;
using convolution_pointers = convolution_operands<detail::as_pointers>;
using convolution_tensors = convolution_operands<detail::as_tensors>;

[[nodiscard]] dimensions convolution_shape(const convolution_attributes& attributes, const dimensions& src,
                                           const dimensions& weights);

/// diff_src's. With strides, several give the same diff_dst, and `output_padding` chooses among them.
[[nodiscard]] dimensions convolution_backward_data_shape(const convolution_attributes& attributes,
                                                         const dimensions& diff_dst, const dimensions& weights);

class convolution_plan : public plan {
 public:
  convolution_plan(const convolution_attributes& attributes, const convolution_layouts& layouts);

  void run(const context& on, const convolution_pointers& pointers) const;
};

class convolution_backward_data_plan : public plan {
 public:
  /// diff_src gives the shape that oneDNN calls dst_shape.
  convolution_backward_data_plan(const convolution_attributes& attributes, const tensor_layout& diff_dst,
                                 const tensor_layout& weights, const tensor_layout& diff_src);

  void run(const context& on, input_pointer diff_dst, input_pointer weights, output_pointer diff_src) const;
};

/// The gradient of the bias is bias_add_backward's.
class convolution_backward_weights_plan : public plan {
 public:
  /// diff_weights gives the shape that oneDNN calls weights_shape.
  convolution_backward_weights_plan(const convolution_attributes& attributes, const tensor_layout& src,
                                    const tensor_layout& diff_dst, const tensor_layout& diff_weights);

  void run(const context& on, input_pointer src, input_pointer diff_dst, output_pointer diff_weights) const;
};

void convolution(const context& on, const convolution_attributes& attributes, const convolution_tensors& tensors);

void convolution_backward_data(const context& on, const convolution_attributes& attributes,
                               const const_tensor_view& diff_dst, const const_tensor_view& weights,
                               const tensor_view& diff_src);

void convolution_backward_weights(const context& on, const convolution_attributes& attributes,
                                  const const_tensor_view& src, const const_tensor_view& diff_dst,
                                  const tensor_view& diff_weights);

}  // namespace gantry::dnn
