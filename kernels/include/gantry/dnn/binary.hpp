/// \file
/// Operations on two tensors, and Select. A truth value is a u8, 0 or 1. dst may be an input that has its layout.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

/// With `none`, the inputs' shapes must be equal.
enum class broadcast_rule { numpy, none };

/// If either input of `maximum` or `minimum` is NaN, so is the result.
enum class binary_function {
  add,
  subtract,
  multiply,
  divide,
  maximum,
  minimum,
  squared_difference,
  add_square,  ///< src_0 + src_1^2
  equal,
  not_equal,
  greater,
  greater_equal,
  less,
  less_equal,
  logical_and,  ///< These two take truth values.
  logical_or,
};

struct binary_attributes {
  binary_function function = binary_function::add;
  broadcast_rule auto_broadcast = broadcast_rule::numpy;
};

/// Returns the shape that the two broadcast to.
dimensions broadcast_shape(const dimensions& first, const dimensions& second);

template <class As>
struct binary_operands {
  typename As::input src_0, src_1;
  typename As::output dst;
  static constexpr std::array names{"src_0", "src_1", "dst"};
};

/// Computes dst = function(src_0, src_1).
struct binary_op : tensor_operation<binary_attributes, binary_operands> {
  static constexpr const char* name = "binary";
};
using binary_plan = plan<binary_op>;
inline constexpr one_line_call<binary_op> binary;

struct select_attributes {
  broadcast_rule auto_broadcast = broadcast_rule::numpy;
};

template <class As>
struct select_operands {
  typename As::input cond, src_0, src_1;
  typename As::output dst;
  static constexpr std::array names{"cond", "src_0", "src_1", "dst"};
};

/// Computes dst = src_0 where cond is not 0, and src_1 elsewhere.
struct select_op : tensor_operation<select_attributes, select_operands> {
  static constexpr const char* name = "select";
};
using select_plan = plan<select_op>;
inline constexpr one_line_call<select_op> select;

}  // namespace gantry::dnn
