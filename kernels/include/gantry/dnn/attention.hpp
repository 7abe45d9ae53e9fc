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

  /// A query sees at most this many keys before its own on the diagonal, and after it. -1 is no bound. The diagonal
  /// ends at the last query and the last key, unless `causal` is `top_left`.
  std::int64_t window_left = -1, window_right = -1;

  float soft_cap = 0;  ///< Above 0, a scaled score becomes soft_cap tanh(score / soft_cap), before any mask.

  float dropout = 0;      ///< The probability that a weight is dropped. The others are divided by 1 - dropout.
  std::int64_t seed = 0;  ///< Together with the operand `step`, it decides which weights those are.
};

/// The first four operands have the shape [batch, heads, positions, head dimension], with any strides. The key and the
/// value may have fewer heads than the query, as in grouped-query attention. With offsets, the shape is [tokens, heads,
/// head dimension].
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

  /// For the backward: the natural logarithm of the sum of each query's exponentials, as f32 in dst's shape without its
  /// last axis. It is -inf for a query that sees no key and has no sink.
  typename As::optional_output log_sum_exp;

  /// For packed sequences, each holds one s32 more than there are sequences: where each starts, and where the last
  /// ends. They are clamped to the tokens, and tokens outside all sequences get zeros.
  typename As::optional_input query_offsets, key_offsets;

  /// Each score loses its slope times its key's distance from the diagonal. They are broadcast to [batch, heads].
  typename As::optional_input alibi_slopes;
  typename As::optional_input sinks;  ///< A logit for each head, which joins only the softmax's denominator.
  typename As::optional_input step;   ///< One s32, with which a captured graph drops other weights each time.
  static constexpr std::array names{"query",         "key",         "value",       "dst",           "mask",
                                    "query_lengths", "key_lengths", "log_sum_exp", "query_offsets", "key_offsets",
                                    "alibi_slopes",  "sinks",       "step"};
};

[[nodiscard]] dimensions attention_shape(const dimensions& query, const dimensions& value);

/// Computes dst = softmax(scale query key^T + mask) value, for each head of each batch. The scores are never stored. A
/// query that sees no key gets zeros.
struct attention_op : tensor_operation<attention_attributes, attention_operands> {
  static constexpr const char* name = "attention";
};
using attention_plan = plan<attention_op>;
inline constexpr one_line_call<attention_op> attention;

/// All but the gradients are as the forward had them. Each gradient has its own operand's shape.
template <class As>
struct attention_backward_operands {
  typename As::input query, key, value, dst, log_sum_exp, diff_dst;
  typename As::output diff_query, diff_key, diff_value;
  typename As::optional_input mask, query_lengths, key_lengths;
  typename As::optional_input query_offsets, key_offsets, alibi_slopes, sinks, step;
  typename As::optional_output diff_sinks;
  static constexpr std::array names{"query",         "key",         "value",         "dst",         "log_sum_exp",
                                    "diff_dst",      "diff_query",  "diff_key",      "diff_value",  "mask",
                                    "query_lengths", "key_lengths", "query_offsets", "key_offsets", "alibi_slopes",
                                    "sinks",         "step",        "diff_sinks"};
};

/// Computes the gradients of attention, which repeat bit for bit unless the plan's options allow atomics. The scores
/// are never stored.
struct attention_backward_op : tensor_operation<attention_attributes, attention_backward_operands> {
  static constexpr const char* name = "attention_backward";
};
using attention_backward_plan = plan<attention_backward_op>;
inline constexpr one_line_call<attention_backward_op> attention_backward;

struct merge_attention_attributes {};

/// A result has up to four axes. Its log-sum-exp is f32, and lacks the last of those.
template <class As>
struct merge_attention_operands {
  typename As::input src_0, log_sum_exp_0, src_1, log_sum_exp_1;
  typename As::output dst;                   ///< It may be either result.
  typename As::optional_output log_sum_exp;  ///< It may be either of theirs.
  static constexpr std::array names{"src_0", "log_sum_exp_0", "src_1", "log_sum_exp_1", "dst", "log_sum_exp"};
};

/// From the results of the same queries over two sets of keys, computes their result over both. A result whose
/// log-sum-exp is -inf has no effect, whatever it holds.
struct merge_attention_op : tensor_operation<merge_attention_attributes, merge_attention_operands> {
  static constexpr const char* name = "merge_attention";
};
using merge_attention_plan = plan<merge_attention_op>;
inline constexpr one_line_call<merge_attention_op> merge_attention;

}  // namespace gantry::dnn
