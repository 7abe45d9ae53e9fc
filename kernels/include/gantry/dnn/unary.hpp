/// \file
/// Element-wise functions of one tensor.
#pragma once

#include <gantry/core/plan.hpp>

#include <optional>

namespace gantry::dnn {

enum class unary_function {
  abs,
  clamp,  ///< Clamps x to `min` and `max`.
  elu,    ///< Gives alpha (e^x - 1) below 0.
  exp,
  gelu_erf,
  gelu_tanh,
  hard_sigmoid,  ///< alpha x + beta, clamped to 0 and 1.
  hard_swish,
  leaky_relu,  ///< Gives alpha x below 0.
  log,
  mish,
  pow,  ///< x^beta
  reciprocal,
  relu,
  round,  ///< Rounds to nearest, with ties to even.
  sigmoid,
  softplus,  ///< ln(1 + e^(beta x)) / beta, where beta is 1 by default.
  sqrt,
  square,
  swish,  ///< x sigmoid(alpha x), where alpha is 1 by default.
  tanh,
  ceil,
  floor,
  negate,
  erf,
  rsqrt,
  sin,
  tan,
  logical_not,  ///< Takes a u8 and gives a u8. It has no backward.

  /// Gives `max` above max, and min + alpha (x - min) up to min. By default alpha and min are 0, and max is infinite.
  bounded_relu,
};

/// A function requires the parameters that its formula names, and refuses the others.
struct unary_attributes {
  unary_function function = unary_function::relu;
  std::optional<float> alpha, beta, min, max;

  /// Whether the backward of clamp, elu, relu, sigmoid, sqrt or tanh is given the forward's dst, or its src. The other
  /// functions always take src.
  bool use_dst = true;
};

/// Computes dst = f(src). dst may be src.
struct unary_op : tensor_operation<unary_attributes, unary_operands> {
  static constexpr const char* name = "unary";
};
using unary_plan = plan<unary_op>;
inline constexpr one_line_call<unary_op> unary;

template <class As>
struct unary_backward_operands {
  typename As::input src_or_dst, diff_dst;
  typename As::output diff_src;
  static constexpr std::array names{"src_or_dst", "diff_dst", "diff_src"};
};

/// Computes diff_src = diff_dst f'(src). diff_src may be an input that has its layout.
struct unary_backward_op : tensor_operation<unary_attributes, unary_backward_operands> {
  static constexpr const char* name = "unary_backward";
};
using unary_backward_plan = plan<unary_backward_op>;
inline constexpr one_line_call<unary_backward_op> unary_backward;

}  // namespace gantry::dnn
