/// \file
/// The loss of a classifier or a language model.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

/// The mean is over the rows that are not ignored. With `none`, each row has a loss of its own.
enum class loss_reduction { mean, sum, none };

struct cross_entropy_attributes {
  loss_reduction reduction = loss_reduction::mean;
  std::int64_t ignore_index = -100;  ///< A row with this label has no loss and no gradient.
  float label_smoothing = 0;         ///< This share of each label is spread evenly over all classes.
};

template <class As>
struct cross_entropy_operands {
  typename As::input logits;  ///< Their shape is [rows, classes].
  typename As::input labels;  ///< An s32 for each row. One that is neither a class nor ignored gives NaN.
  typename As::output loss;   ///< It has one element or, with no reduction, one for each row.
  typename As::optional_output diff_logits;  ///< It may be logits.
  typename As::optional_input diff_loss;     ///< It multiplies the gradient, and is broadcast to loss.
  static constexpr std::array names{"logits", "labels", "loss", "diff_logits", "diff_loss"};
};

/// Computes the cross-entropy of the logits' softmax with the labels, and its gradient, in one pass over the logits.
struct cross_entropy_op : tensor_operation<cross_entropy_attributes, cross_entropy_operands> {
  static constexpr const char* name = "cross_entropy";
};
using cross_entropy_plan = plan<cross_entropy_op>;
inline constexpr one_line_call<cross_entropy_op> cross_entropy;

}  // namespace gantry::dnn
