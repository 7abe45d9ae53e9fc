/// \file
/// Layer normalisation.
#pragma once

#include <gantry/core/plan.hpp>
#include <gantry/dnn/norm_operands.hpp>

namespace gantry::dnn {

struct layer_norm_attributes {
  std::int64_t begin_norm_axis = -1;  ///< A negative axis counts from the end.
  float epsilon = 1e-5f;
  bool use_affine = true;  ///< Whether there are gamma and beta, in the shape of the normalised axes.
  bool keep_stats = true;  ///< Whether the forward stores mean and variance, in the shape of the other axes.
  /// The operand `variance` holds 1 / sqrt(variance + epsilon), which is what PyTorch saves.
  bool variance_as_inverse_deviation = false;
};

/// Computes dst = gamma (src - mean) / sqrt(variance + epsilon) + beta, over one axis and all that follow it. dst may
/// be src.
struct layer_norm_op : tensor_operation<layer_norm_attributes, norm_operands> {
  static constexpr const char* name = "layer_norm";
};
using layer_norm_plan = plan<layer_norm_op>;
inline constexpr one_line_call<layer_norm_op> layer_norm;

/// Computes the gradients of layer_norm.
struct layer_norm_backward_op : tensor_operation<layer_norm_attributes, norm_backward_operands> {
  static constexpr const char* name = "layer_norm_backward";
};
using layer_norm_backward_plan = plan<layer_norm_backward_op>;
inline constexpr one_line_call<layer_norm_backward_op> layer_norm_backward;

}  // namespace gantry::dnn
