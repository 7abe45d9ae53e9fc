// Resamples one to three spatial axes.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>
#include <gantry/dnn/data_format.hpp>

namespace gantry::dnn {

/// `linear` takes any count of spatial axes, `bilinear` two, and `trilinear` three.
enum class interpolation { nearest, linear, bilinear, trilinear };

/// Where output o lies in src: at (o + 1/2) / scale - 1/2, or at o (in - 1) / (out - 1). `in` and `out` are extents,
/// and with sizes the scale is out / in.
enum class coordinate_rule { half_pixel, align_corners };

/// Which of two equally near elements `nearest` takes. ONNX's default is `down`.
enum class tie_rule { up, down };

struct interpolate_attributes {
  interpolation mode = interpolation::nearest;
  dimensions sizes;           ///< Of dst's spatial axes.
  std::vector<float> scales;  ///< Without sizes, each is src's extent times its scale, rounded down.
  coordinate_rule coordinate_transformation_mode = coordinate_rule::half_pixel;
  tie_rule nearest_tie = tie_rule::up;
  dnn::data_format data_format = data_format::nxc;

  /// Takes out / in for the scale even where one is given, as oneDNN does and PyTorch's `recompute_scale_factor`.
  bool recompute_scales = false;
};

dimensions interpolate_shape(const interpolate_attributes& attributes, const dimensions& src);

class interpolate_plan : public plan {
 public:
  interpolate_plan(const interpolate_attributes& attributes, const tensor_layout& src, const tensor_layout& dst);

  void run(const context& on, input_pointer src, output_pointer dst) const;
};

class interpolate_backward_plan : public plan {
 public:
  interpolate_backward_plan(const interpolate_attributes& attributes, const tensor_layout& diff_dst,
                            const tensor_layout& diff_src);

  void run(const context& on, input_pointer diff_dst, output_pointer diff_src) const;
};

void interpolate(const context& on, const interpolate_attributes& attributes, const const_tensor_view& src,
                 const tensor_view& dst);

void interpolate_backward(const context& on, const interpolate_attributes& attributes,
                          const const_tensor_view& diff_dst, const tensor_view& diff_src);

}  // namespace gantry::dnn
