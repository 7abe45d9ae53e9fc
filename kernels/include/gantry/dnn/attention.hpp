/// \file
/// Scaled dot-product attention.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

/// Aligns the diagonal past which a query sees no key. With `top_left` the first query sees only the first key, and
/// with `bottom_right` the last query sees every key.
enum class causal_mask { none, top_left, bottom_right };

struct attention_attributes {
  std::optional<float> scale;  ///< The default is 1 / sqrt(head dimension).
  causal_mask causal = causal_mask::none;
};

/// The first four operands have the shape [batch, heads, positions, head dimension], with any strides. The key and the
/// value may have fewer heads than the query, as in grouped-query attention.
template <class As>
struct attention_operands {
  typename As::input query, key, value;
  typename As::output dst;

  /// This is added to the scores, and broadcast to [batch, heads, queries, keys]. A value of -inf hides a key, whatever
  /// that key and its value hold. It may also be u8 truth values, of which 0 hides a key.
  typename As::optional_input mask;

  /// These hold an s32 for each batch, which is clamped to the extent. Keys past their length have no effect, and
  /// queries past theirs get zeros.
  typename As::optional_input query_lengths, key_lengths;

  /// For the backward: the natural logarithm of the sum of each query's exponentials, as f32 in the shape [batch,
  /// heads, queries]. It is -inf for a query that sees no key.
  typename As::optional_output log_sum_exp;
  static constexpr std::array names{"query", "key",           "value",       "dst",
                                    "mask",  "query_lengths", "key_lengths", "log_sum_exp"};
};

[[nodiscard]] dimensions attention_shape(const dimensions& query, const dimensions& value);

/// Computes dst = softmax(scale query key^T + mask) value, for each head of each batch. The scores are never stored. A
/// query that sees no key gets zeros.
struct attention_op : tensor_operation<attention_attributes, attention_operands> {
  static constexpr const char* name = "attention";
};
using attention_plan = plan<attention_op>;
inline constexpr one_line_call<attention_op> attention;

/// All but the four gradients are as the forward had them. Each gradient has its own operand's shape.
template <class As>
struct attention_backward_operands {
  typename As::input query, key, value, dst, log_sum_exp, diff_dst;
  typename As::output diff_query, diff_key, diff_value;
  typename As::optional_input mask, query_lengths, key_lengths;
  static constexpr std::array names{"query",      "key",      "value",      "dst",  "log_sum_exp",   "diff_dst",
                                    "diff_query", "diff_key", "diff_value", "mask", "query_lengths", "key_lengths"};
};

/// Computes the gradients of attention, which repeat bit for bit. The scores are never stored.
struct attention_backward_op : tensor_operation<attention_attributes, attention_backward_operands> {
  static constexpr const char* name = "attention_backward";
};
using attention_backward_plan = plan<attention_backward_op>;
inline constexpr one_line_call<attention_backward_op> attention_backward;

}  // namespace gantry::dnn
