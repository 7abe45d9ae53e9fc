// MaxPool and AvgPool, over one to three spatial axes.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>
#include <gantry/dnn/data_format.hpp>
#include <gantry/dnn/padding_rule.hpp>

#include <optional>

namespace gantry::dnn {

/// Of the count of windows. `ceil` keeps a last one that starts in the padding, and `ceil_inside`, ONNX's, drops it.
enum class window_rounding { floor, ceil, ceil_inside };

/// A window that holds only padding gives the type's lowest finite value, or an average of 0.
enum class pool_function { max, average };

/// Each list has a number for each spatial axis. Left empty, strides and dilations are 1, and pads 0.
struct pool_attributes {
  pool_function function = pool_function::max;
  dimensions kernel, strides, pads_begin, pads_end, dilations;
  padding_rule auto_pad = padding_rule::none;
  window_rounding rounding_type = window_rounding::floor;

  /// An average needs it. It divides by the window's elements that are in src or else, with false, by those that are
  /// in src or its pads.
  std::optional<bool> exclude_pad;

  dnn::data_format data_format = data_format::nxc;
  bool propagate_nan = true;  ///< Whether a NaN wins a maximum, or counts as -inf.
};

dimensions pool_shape(const pool_attributes& attributes, const dimensions& src);

class pool_plan : public plan {
 public:
  pool_plan(const pool_attributes& attributes, const tensor_layout& src, const tensor_layout& dst);

  void run(const context& on, input_pointer src, output_pointer dst) const;
};

/// Each window's gradient goes to its first maximum, or is shared out.
class pool_backward_plan : public plan {
 public:
  /// For an average, src is not read, and may be null. diff_src gives the shape that oneDNN calls src_shape.
  pool_backward_plan(const pool_attributes& attributes, const tensor_layout& src, const tensor_layout& diff_dst,
                     const tensor_layout& diff_src);

  void run(const context& on, input_pointer src, input_pointer diff_dst, output_pointer diff_src) const;
};

void pool(const context& on, const pool_attributes& attributes, const const_tensor_view& src, const tensor_view& dst);

void pool_backward(const context& on, const pool_attributes& attributes, const const_tensor_view& src,
                   const const_tensor_view& diff_dst, const tensor_view& diff_src);

}  // namespace gantry::dnn
