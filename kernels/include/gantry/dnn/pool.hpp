/// \file
/// MaxPool and AvgPool, over one to three spatial axes.
#pragma once

#include <gantry/core/plan.hpp>
#include <gantry/dnn/data_format.hpp>
#include <gantry/dnn/padding_rule.hpp>

#include <optional>

namespace gantry::dnn {

/// How the count of windows is rounded. `ceil` keeps a last window that starts in the padding, and `ceil_inside` drops
/// it, as ONNX does.
enum class window_rounding { floor, ceil, ceil_inside };

/// A window that holds only padding gives the type's lowest finite value, or an average of 0.
enum class pool_function { max, average };

/// Each list has a number for each spatial axis. Empty strides and dilations mean 1, and empty pads mean 0.
struct pool_attributes {
  pool_function function = pool_function::max;
  dimensions kernel, strides, pads_begin, pads_end, dilations;
  padding_rule auto_pad = padding_rule::none;
  window_rounding rounding_type = window_rounding::floor;

  /// An average requires this. If it is true, the divisor counts the window's elements that are in src. If it is false,
  /// the divisor also counts those in the pads.
  std::optional<bool> exclude_pad;

  dnn::data_format data_format = data_format::nxc;
  bool propagate_nan = true;  ///< Whether a NaN wins a maximum, or counts as -inf.
};

dimensions pool_shape(const pool_attributes& attributes, const dimensions& src);

/// Takes the maximum or the average of each window.
struct pool_op : tensor_operation<pool_attributes, unary_operands> {
  static constexpr const char* name = "pool";
};
using pool_plan = plan<pool_op>;
inline constexpr one_line_call<pool_op> pool;

template <class As>
struct pool_backward_operands {
  typename As::input src, diff_dst;
  typename As::output diff_src;
  static constexpr std::array names{"src", "diff_dst", "diff_src"};
};

/// Gives each window's gradient to its first maximum, or shares it out for an average. An average does not read src,
/// which may then be null. The shape of diff_src takes the place of oneDNN's src_shape.
struct pool_backward_op : tensor_operation<pool_attributes, pool_backward_operands> {
  static constexpr const char* name = "pool_backward";
};
using pool_backward_plan = plan<pool_backward_op>;
inline constexpr one_line_call<pool_backward_op> pool_backward;

}  // namespace gantry::dnn
