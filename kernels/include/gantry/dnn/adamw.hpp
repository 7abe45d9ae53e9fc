/// \file
/// The AdamW optimiser, with PyTorch's formula and defaults.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct adamw_attributes {
  double learning_rate = 1e-3;
  double beta_1 = 0.9, beta_2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 1e-2;
  std::vector<std::int64_t> undecayed;  ///< The parameters that take no decay, by their places in the list.
  double max_gradient_norm = 0;  ///< Above 0, gradients are scaled so that the norm of all together is at most this.
};

/// The lists have a tensor for each parameter. Those of one parameter have one shape and the same strides, with no
/// gaps, and any mixture of types.
template <class As>
struct adamw_operands {
  typename As::outputs parameters;
  typename As::inputs gradients;
  typename As::outputs first_moments, second_moments;  ///< They start as zeros.
  typename As::output step;                            ///< One s32, which starts as 0, and counts the updates.
  typename As::optional_input rate_factor;     ///< One number that multiplies the learning rate, for a schedule.
  typename As::optional_output gradient_norm;  ///< One number, which is the norm before any clipping.
  typename As::optional_outputs copies;  ///< They get the new parameters too, as the 16-bit weights of f32 ones do.
  static constexpr std::array names{"parameters", "gradients",   "first_moments", "second_moments",
                                    "step",       "rate_factor", "gradient_norm", "copies"};
};

/// Updates all parameters and their moments in place. One launch does that for all the tensors.
struct adamw_op : tensor_operation<adamw_attributes, adamw_operands> {
  static constexpr const char* name = "adamw";
};
using adamw_plan = plan<adamw_op>;
inline constexpr one_line_call<adamw_op> adamw;

}  // namespace gantry::dnn
