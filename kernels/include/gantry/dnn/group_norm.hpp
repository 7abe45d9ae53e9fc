/// \file
/// Group normalisation.
#pragma once

#include <gantry/core/plan.hpp>
#include <gantry/dnn/data_format.hpp>
#include <gantry/dnn/norm_operands.hpp>

namespace gantry::dnn {

struct group_norm_attributes {
  std::int64_t groups = 1;  ///< It must divide the channels.
  float epsilon = 1e-5f;
  bool use_affine = true;  ///< Whether there are gamma and beta, of the shape [C].
  bool keep_stats = true;  ///< Whether mean and variance are stored, in the shape [N, groups].
  dnn::data_format data_format = data_format::nxc;
  /// The operand `variance` holds 1 / sqrt(variance + epsilon), which is what PyTorch saves.
  bool variance_as_inverse_deviation = false;
};

/// Computes dst = gamma (src - mean) / sqrt(variance + epsilon) + beta, over each group of a sample's channels. dst may
/// be src.
struct group_norm_op : tensor_operation<group_norm_attributes, norm_operands> {
  static constexpr const char* name = "group_norm";
};
using group_norm_plan = plan<group_norm_op>;
inline constexpr one_line_call<group_norm_op> group_norm;

/// Computes the gradients of group_norm.
struct group_norm_backward_op : tensor_operation<group_norm_attributes, norm_backward_operands> {
  static constexpr const char* name = "group_norm_backward";
};
using group_norm_backward_plan = plan<group_norm_backward_op>;
inline constexpr one_line_call<group_norm_backward_op> group_norm_backward;

}  // namespace gantry::dnn
