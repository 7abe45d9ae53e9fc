/// \file
/// Resamples one to three spatial axes.
#pragma once

#include <gantry/core/plan.hpp>
#include <gantry/dnn/data_format.hpp>

namespace gantry::dnn {

/// `linear` takes any count of spatial axes, `bilinear` two, and `trilinear` three.
enum class interpolation { nearest, linear, bilinear, trilinear };

/// Where output o lies in src. `half_pixel` puts it at (o + 1/2) / scale - 1/2, and `align_corners` at o (in - 1) /
/// (out - 1), where `in` and `out` are the extents. If sizes are given, the scale is out / in.
/// `asymmetric` puts it at o / scale, and there `nearest` rounds down, as PyTorch's does.
enum class coordinate_rule { half_pixel, align_corners, asymmetric };

/// Which of two equally near elements `nearest` takes. ONNX's default is `down`.
enum class tie_rule { up, down };

struct interpolate_attributes {
  interpolation mode = interpolation::nearest;
  dimensions sizes;           ///< The extents of dst's spatial axes.
  std::vector<float> scales;  ///< If there are no sizes, each is src's extent times its scale, rounded down.
  coordinate_rule coordinate_transformation_mode = coordinate_rule::half_pixel;
  tie_rule nearest_tie = tie_rule::up;
  dnn::data_format data_format = data_format::nxc;

  /// Takes out / in for the scale even where one is given, as oneDNN does and PyTorch's `recompute_scale_factor`.
  bool recompute_scales = false;
};

dimensions interpolate_shape(const interpolate_attributes& attributes, const dimensions& src);

/// Resamples src to the shape that interpolate_shape() returns.
struct interpolate_op : tensor_operation<interpolate_attributes, unary_operands> {
  static constexpr const char* name = "interpolate";
};
using interpolate_plan = plan<interpolate_op>;
inline constexpr one_line_call<interpolate_op> interpolate;

template <class As>
struct interpolate_backward_operands {
  typename As::input diff_dst;
  typename As::output diff_src;
  static constexpr std::array names{"diff_dst", "diff_src"};
};

/// Computes the gradient of interpolate.
struct interpolate_backward_op : tensor_operation<interpolate_attributes, interpolate_backward_operands> {
  static constexpr const char* name = "interpolate_backward";
};
using interpolate_backward_plan = plan<interpolate_backward_op>;
inline constexpr one_line_call<interpolate_backward_op> interpolate_backward;

}  // namespace gantry::dnn
