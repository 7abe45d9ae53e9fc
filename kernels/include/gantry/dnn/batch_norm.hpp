/// \file
/// Batch normalisation computes dst = gamma (src - mean) / sqrt(variance + epsilon) + beta, for each channel. dst may
/// be src. All the other operands have the shape [C]. gamma is 1 if it is left out, and beta is 0.
#pragma once

#include <gantry/core/plan.hpp>
#include <gantry/dnn/data_format.hpp>
#include <gantry/dnn/norm_operands.hpp>

namespace gantry::dnn {

struct batch_norm_attributes {
  float epsilon = 1e-5f;
  float momentum = 0.5f;  ///< A running statistic becomes momentum times itself, plus (1 - momentum) times the batch's.
  dnn::data_format data_format = data_format::nxc;

  // Set both of these to get the results of PyTorch and hipDNN.
  bool momentum_weights_batch = false;     ///< Swaps the two weights: momentum is the share of the batch's statistic.
  bool unbiased_running_variance = false;  ///< Takes the batch's variance over n - 1 for the running variance.

  /// The operand `variance` holds 1 / sqrt(variance + epsilon), which is what PyTorch saves. A running one never does.
  bool variance_as_inverse_deviation = false;
};

template <class As>
struct batch_norm_inference_operands {
  typename As::input src, mean, variance;
  typename As::output dst;
  typename As::optional_input gamma, beta;
  static constexpr std::array names{"src", "mean", "variance", "dst", "gamma", "beta"};
};

/// Normalises each channel with the given mean and variance.
struct batch_norm_inference_op : tensor_operation<batch_norm_attributes, batch_norm_inference_operands> {
  static constexpr const char* name = "batch_norm_inference";
};
using batch_norm_inference_plan = plan<batch_norm_inference_op>;
inline constexpr one_line_call<batch_norm_inference_op> batch_norm_inference;

/// `variance` is the biased one. The running statistics are updated in place, and an empty batch leaves them as they
/// are.
template <class As>
struct batch_norm_training_operands {
  typename As::input src;
  typename As::output dst;
  typename As::optional_input gamma, beta;
  typename As::optional_output mean, variance, running_mean, running_variance;
  static constexpr std::array names{"src",  "dst",      "gamma",        "beta",
                                    "mean", "variance", "running_mean", "running_variance"};
};

/// Normalises each channel with the batch's own mean and variance.
struct batch_norm_training_op : tensor_operation<batch_norm_attributes, batch_norm_training_operands> {
  static constexpr const char* name = "batch_norm_training";
};
using batch_norm_training_plan = plan<batch_norm_training_op>;
inline constexpr one_line_call<batch_norm_training_op> batch_norm_training;

/// Computes the gradients of batch_norm_training.
struct batch_norm_backward_op : tensor_operation<batch_norm_attributes, norm_backward_operands> {
  static constexpr const char* name = "batch_norm_backward";
};
using batch_norm_backward_plan = plan<batch_norm_backward_op>;
inline constexpr one_line_call<batch_norm_backward_op> batch_norm_backward;

}  // namespace gantry::dnn
