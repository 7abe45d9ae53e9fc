/// \file
/// Softmax and log-softmax.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

/// Chooses what a row of nothing but -inf gives: NaN, or zeros.
enum class softmax_mode { none, inf_as_zero };

struct softmax_attributes {
  std::int64_t axis = 1;  ///< A negative axis counts from the end.
  softmax_mode mode = softmax_mode::none;
};

/// Computes dst = exp(src - max) / sum(exp(src - max)), along one axis. dst may be src.
struct softmax_op : tensor_operation<softmax_attributes, unary_operands> {
  static constexpr const char* name = "softmax";
};
using softmax_plan = plan<softmax_op>;
inline constexpr one_line_call<softmax_op> softmax;

template <class As>
struct softmax_backward_operands {
  typename As::input dst, diff_dst;
  typename As::output diff_src;
  static constexpr std::array names{"dst", "diff_dst", "diff_src"};
};

/// Computes the gradient of softmax from the forward's dst. diff_src may be diff_dst.
struct softmax_backward_op : tensor_operation<softmax_attributes, softmax_backward_operands> {
  static constexpr const char* name = "softmax_backward";
};
using softmax_backward_plan = plan<softmax_backward_op>;
inline constexpr one_line_call<softmax_backward_op> softmax_backward;

struct log_softmax_attributes {
  std::int64_t axis = -1;
};

/// Computes the logarithm of the softmax, which is accurate even where the softmax itself would be 0.
struct log_softmax_op : tensor_operation<log_softmax_attributes, unary_operands> {
  static constexpr const char* name = "log_softmax";
};
using log_softmax_plan = plan<log_softmax_op>;
inline constexpr one_line_call<log_softmax_op> log_softmax;

/// Computes the gradient of log_softmax from the forward's dst. diff_src may be diff_dst.
struct log_softmax_backward_op : tensor_operation<log_softmax_attributes, softmax_backward_operands> {
  static constexpr const char* name = "log_softmax_backward";
};
using log_softmax_backward_plan = plan<log_softmax_backward_op>;
inline constexpr one_line_call<log_softmax_backward_op> log_softmax_backward;

}  // namespace gantry::dnn
