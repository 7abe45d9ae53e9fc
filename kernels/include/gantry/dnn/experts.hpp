/// \file
/// Routes tokens to a mixture of experts, and back.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct route_tokens_attributes {
  std::int64_t top_k = 2;     ///< How many experts each token takes.
  bool uses_sigmoid = false;  ///< If so, an expert's weight is its logit's sigmoid, and not the softmax over all.
  bool renormalize = true;    ///< If so, a token's weights are divided by their sum.
};

template <class As>
struct route_tokens_operands {
  typename As::input logits;    ///< Their shape is [tokens, experts].
  typename As::output weights;  ///< Their shape is [tokens, top_k].
  typename As::output experts;  ///< These are s32 of that shape, from the largest logit. The lower expert wins a tie.
  static constexpr std::array names{"logits", "weights", "experts"};
};

/// Chooses each token's experts, and their weights.
struct route_tokens_op : tensor_operation<route_tokens_attributes, route_tokens_operands> {
  static constexpr const char* name = "route_tokens";
};
using route_tokens_plan = plan<route_tokens_op>;
inline constexpr one_line_call<route_tokens_op> route_tokens;

struct permute_tokens_attributes {
  std::int64_t groups = 1;  ///< How many experts there are.
};

template <class As>
struct permute_tokens_operands {
  typename As::input src;       ///< Its shape is [tokens, columns].
  typename As::input experts;   ///< These are s32, in the shape [tokens, top_k]. One that is no expert is left out.
  typename As::output dst;      ///< Its shape is [tokens top_k, columns]. Rows past the last group get zeros.
  typename As::output offsets;  ///< An s32 for each expert, which is the row at which its group ends.
  typename As::output places;   ///< For each of `experts`, its row of dst, or -1.
  static constexpr std::array names{"src", "experts", "dst", "offsets", "places"};
};

/// Copies each token to the groups of its experts, as grouped_matmul takes them. Within a group they keep their order.
struct permute_tokens_op : tensor_operation<permute_tokens_attributes, permute_tokens_operands> {
  static constexpr const char* name = "permute_tokens";
};
using permute_tokens_plan = plan<permute_tokens_op>;
inline constexpr one_line_call<permute_tokens_op> permute_tokens;

struct unpermute_tokens_attributes {};

template <class As>
struct unpermute_tokens_operands {
  typename As::input src;
  typename As::input places;  ///< They are as permute_tokens gave them. One that is no row of src adds nothing.
  typename As::output dst;
  typename As::optional_input weights;  ///< They have the shape of places, and are 1 if they are left out.
  static constexpr std::array names{"src", "places", "dst", "weights"};
};

/// Sums each token's rows of src, times their weights. Without weights, this is also the gradient of permute_tokens.
struct unpermute_tokens_op : tensor_operation<unpermute_tokens_attributes, unpermute_tokens_operands> {
  static constexpr const char* name = "unpermute_tokens";
};
using unpermute_tokens_plan = plan<unpermute_tokens_op>;
inline constexpr one_line_call<unpermute_tokens_op> unpermute_tokens;

template <class As>
struct unpermute_tokens_backward_operands {
  typename As::input src, places, weights, diff_dst;
  typename As::output diff_src, diff_weights;
  static constexpr std::array names{"src", "places", "weights", "diff_dst", "diff_src", "diff_weights"};
};

/// Computes the gradients of unpermute_tokens. No two places may be the same row.
struct unpermute_tokens_backward_op
    : tensor_operation<unpermute_tokens_attributes, unpermute_tokens_backward_operands> {
  static constexpr const char* name = "unpermute_tokens_backward";
};
using unpermute_tokens_backward_plan = plan<unpermute_tokens_backward_op>;
inline constexpr one_line_call<unpermute_tokens_backward_op> unpermute_tokens_backward;

}  // namespace gantry::dnn
