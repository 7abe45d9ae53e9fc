// Operations on two tensors, and Select. A truth value is a u8, 0 or 1. dst may be an input that has its layout.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

namespace gantry::dnn {

/// With `none`, the inputs' shapes must be equal.
enum class broadcast_rule { numpy, none };

/// maximum and minimum let a NaN through.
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

/// The shape that two broadcast to.
dimensions broadcast_shape(const dimensions& first, const dimensions& second);

class binary_plan : public plan {
 public:
  binary_plan(const binary_attributes& attributes, const tensor_layout& src_0, const tensor_layout& src_1,
              const tensor_layout& dst);

  void run(const context& on, input_pointer src_0, input_pointer src_1, output_pointer dst) const;
};

void binary(const context& on, const binary_attributes& attributes, const const_tensor_view& src_0,
            const const_tensor_view& src_1, const tensor_view& dst);

struct select_attributes {
  broadcast_rule auto_broadcast = broadcast_rule::numpy;
};

/// dst = src_0 where cond is not 0, and else src_1.
class select_plan : public plan {
 public:
  select_plan(const select_attributes& attributes, const tensor_layout& cond, const tensor_layout& src_0,
              const tensor_layout& src_1, const tensor_layout& dst);

  void run(const context& on, input_pointer cond, input_pointer src_0, input_pointer src_1, output_pointer dst) const;
};

void select(const context& on, const select_attributes& attributes, const const_tensor_view& cond,
            const const_tensor_view& src_0, const const_tensor_view& src_1, const tensor_view& dst);

}  // namespace gantry::dnn
