// dst = f(src), and diff_src = diff_dst f'(src). An output may be an input that has its layout.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

#include <optional>

namespace gantry::dnn {

enum class unary_function {
  abs,
  clamp,  ///< To `min` and `max`.
  elu,    ///< Below 0, alpha (e^x - 1).
  exp,
  gelu_erf,
  gelu_tanh,
  hard_sigmoid,  ///< alpha x + beta, clamped to 0 and 1.
  hard_swish,
  leaky_relu,  ///< Below 0, alpha x.
  log,
  mish,
  pow,  ///< x^beta
  reciprocal,
  relu,
  round,  ///< To nearest even.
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
  logical_not,  ///< Of a u8, into a u8. It has no backward.

  /// `max` above max, and min + alpha (x - min) up to min. By default alpha and min are 0, and max is infinite.
  bounded_relu,
};

/// A function needs the numbers that its formula names, and refuses the others.
struct unary_attributes {
  unary_function function = unary_function::relu;
  std::optional<float> alpha, beta, min, max;

  /// For the backward of clamp, elu, relu, sigmoid, sqrt and tanh: whether it is given the forward's dst, or its src.
  /// The others always take src.
  bool use_dst = true;
};

class unary_plan : public plan {
 public:
  unary_plan(const unary_attributes& attributes, const tensor_layout& src, const tensor_layout& dst);

  void run(const context& on, input_pointer src, output_pointer dst) const;
};

class unary_backward_plan : public plan {
 public:
  unary_backward_plan(const unary_attributes& attributes, const tensor_layout& src_or_dst,
                      const tensor_layout& diff_dst, const tensor_layout& diff_src);

  void run(const context& on, input_pointer src_or_dst, input_pointer diff_dst, output_pointer diff_src) const;
};

void unary(const context& on, const unary_attributes& attributes, const const_tensor_view& src, const tensor_view& dst);

void unary_backward(const context& on, const unary_attributes& attributes, const const_tensor_view& src_or_dst,
                    const const_tensor_view& diff_dst, const tensor_view& diff_src);

}  // namespace gantry::dnn
