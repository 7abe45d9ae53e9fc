/// \file
/// Chooses a class from each row of logits. Their shape is [rows, classes], and dst has an s32 for each row.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct argmax_attributes {};

/// Finds the first of each row's largest values. A NaN counts as the largest.
struct argmax_op : tensor_operation<argmax_attributes, unary_operands> {
  static constexpr const char* name = "argmax";
};
using argmax_plan = plan<argmax_op>;
inline constexpr one_line_call<argmax_op> argmax;

/// The three filters apply in this order. Each keeps all classes that tie with the last one that it needs.
struct sample_attributes {
  float temperature = 1;   ///< The logits are divided by it. With 0, the choice is argmax's.
  std::int64_t top_k = 0;  ///< Only this many of the likeliest classes are kept. 0 keeps all.
  float top_p = 1;         ///< Of those, only the fewest whose probabilities sum to this are kept.
  std::int64_t seed = 0;
};

template <class As>
struct sample_operands {
  typename As::input src;
  typename As::output dst;
  typename As::optional_input step;  ///< One s32, with which a captured graph draws anew each time.

  /// Each has a value for each row, in place of the attribute. top_ks is s32.
  typename As::optional_input temperatures, top_ks, top_ps;
  static constexpr std::array names{"src", "dst", "step", "temperatures", "top_ks", "top_ps"};
};

/// Draws a class from each row's softmax, with no sort. A row whose largest logit is not finite gets argmax's.
struct sample_op : tensor_operation<sample_attributes, sample_operands> {
  static constexpr const char* name = "sample";
};
using sample_plan = plan<sample_op>;
inline constexpr one_line_call<sample_op> sample;

}  // namespace gantry::dnn
