// dst = gamma (src - mean) / sqrt(variance + epsilon) + beta, for each channel. dst may be src.
// All the other operands have the shape [C]. Without gamma it is 1, and without beta 0.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/dnn/data_format.hpp>
#include <gantry/dnn/norm_operands.hpp>

namespace gantry::dnn {

struct batch_norm_attributes {
  float epsilon = 1e-5f;
  float momentum = 0.5f;  ///< A running statistic becomes momentum times itself, plus the rest of the batch's.
  dnn::data_format data_format = data_format::nxc;

  // PyTorch and hipDNN do both of these.
  bool momentum_weights_batch = false;     ///< Swaps the two weights: momentum is the share of the batch's statistic.
  bool unbiased_running_variance = false;  ///< Takes the batch's variance over n - 1 for the running variance.
};

template <class As>
struct batch_norm_inference_operands {
  typename As::input src, mean, variance;
  typename As::output dst;
  typename As::optional_input gamma, beta;
};

using batch_norm_inference_layouts = batch_norm_inference_operands<detail::as_layouts>;
using batch_norm_inference_pointers = batch_norm_inference_operands<detail::as_pointers>;
using batch_norm_inference_tensors = batch_norm_inference_operands<detail::as_tensors>;

class batch_norm_inference_plan : public plan {
 public:
  batch_norm_inference_plan(const batch_norm_attributes& attributes, const batch_norm_inference_layouts& layouts);

  void run(const context& on, const batch_norm_inference_pointers& pointers) const;
};

/// `variance` is biased. The running statistics are updated in place, and an empty batch leaves them as they are.
template <class As>
struct batch_norm_training_operands {
  typename As::input src;
  typename As::output dst;
  typename As::optional_input gamma, beta;
  typename As::optional_output mean, variance, running_mean, running_variance;
};

using batch_norm_training_layouts = batch_norm_training_operands<detail::as_layouts>;
using batch_norm_training_pointers = batch_norm_training_operands<detail::as_pointers>;
using batch_norm_training_tensors = batch_norm_training_operands<detail::as_tensors>;

class batch_norm_training_plan : public plan {
 public:
  batch_norm_training_plan(const batch_norm_attributes& attributes, const batch_norm_training_layouts& layouts);

  void run(const context& on, const batch_norm_training_pointers& pointers) const;
};

/// The gradients of training.
class batch_norm_backward_plan : public plan {
 public:
  batch_norm_backward_plan(const batch_norm_attributes& attributes, const norm_backward_layouts& layouts);

  void run(const context& on, const norm_backward_pointers& pointers) const;
};

void batch_norm_inference(const context& on, const batch_norm_attributes& attributes,
                          const batch_norm_inference_tensors& tensors);

void batch_norm_training(const context& on, const batch_norm_attributes& attributes,
                         const batch_norm_training_tensors& tensors);

void batch_norm_backward(const context& on, const batch_norm_attributes& attributes,
                         const norm_backward_tensors& tensors);

}  // namespace gantry::dnn
