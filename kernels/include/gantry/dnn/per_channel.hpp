/// \file
/// BiasAdd and PReLU, which have a number for each channel. dst may be src.
#pragma once

#include <gantry/core/plan.hpp>
#include <gantry/dnn/data_format.hpp>

namespace gantry::dnn {

struct bias_add_attributes {
  dnn::data_format data_format = data_format::nxc;
};

template <class As>
struct bias_add_operands {
  typename As::input src, bias;
  typename As::output dst;
  static constexpr std::array names{"src", "bias", "dst"};
};

/// Computes dst = src + bias, where bias has the shape [C].
struct bias_add_op : tensor_operation<bias_add_attributes, bias_add_operands> {
  static constexpr const char* name = "bias_add";
};
using bias_add_plan = plan<bias_add_op>;
inline constexpr one_line_call<bias_add_op> bias_add;

template <class As>
struct bias_add_backward_operands {
  typename As::input diff_dst;
  typename As::output diff_bias;
  static constexpr std::array names{"diff_dst", "diff_bias"};
};

/// Sums diff_dst over each channel, into diff_bias.
struct bias_add_backward_op : tensor_operation<bias_add_attributes, bias_add_backward_operands> {
  static constexpr const char* name = "bias_add_backward";
};
using bias_add_backward_plan = plan<bias_add_backward_op>;
inline constexpr one_line_call<bias_add_backward_op> bias_add_backward;

struct prelu_attributes {
  dnn::data_format data_format = data_format::nxc;

  /// Whether a slope of rank 1 follows the channels or the last axis. Slopes of other ranks broadcast as in NumPy.
  bool per_channel_broadcast = true;
};

template <class As>
struct prelu_operands {
  typename As::input src, slope;
  typename As::output dst;
  static constexpr std::array names{"src", "slope", "dst"};
};

/// Computes dst = src where that is above 0, and slope src elsewhere.
struct prelu_op : tensor_operation<prelu_attributes, prelu_operands> {
  static constexpr const char* name = "prelu";
};
using prelu_plan = plan<prelu_op>;
inline constexpr one_line_call<prelu_op> prelu;

template <class As>
struct prelu_backward_operands {
  typename As::input src, slope, diff_dst;
  typename As::output diff_src, diff_slope;
  static constexpr std::array names{"src", "slope", "diff_dst", "diff_src", "diff_slope"};
};

/// Computes the gradients of prelu. Its workspace holds a float for each element of src. diff_src may be diff_dst.
struct prelu_backward_op : tensor_operation<prelu_attributes, prelu_backward_operands> {
  static constexpr const char* name = "prelu_backward";
};
using prelu_backward_plan = plan<prelu_backward_op>;
inline constexpr one_line_call<prelu_backward_op> prelu_backward;

}  // namespace gantry::dnn
