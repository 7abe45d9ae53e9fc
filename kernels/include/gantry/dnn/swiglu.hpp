/// \file
/// The gate of a transformer's MLP. All operands have one shape and any strides, so they may be the halves of one
/// tensor. An output may be an input.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct swiglu_attributes {};

template <class As>
struct swiglu_operands {
  typename As::input gate, up;
  typename As::output dst;
  static constexpr std::array names{"gate", "up", "dst"};
};

/// Computes dst = gate sigmoid(gate) up.
struct swiglu_op : tensor_operation<swiglu_attributes, swiglu_operands> {
  static constexpr const char* name = "swiglu";
};
using swiglu_plan = plan<swiglu_op>;
inline constexpr one_line_call<swiglu_op> swiglu;

template <class As>
struct swiglu_backward_operands {
  typename As::input gate, up, diff_dst;
  typename As::output diff_gate, diff_up;
  static constexpr std::array names{"gate", "up", "diff_dst", "diff_gate", "diff_up"};
};

/// Computes both gradients of swiglu in one pass.
struct swiglu_backward_op : tensor_operation<swiglu_attributes, swiglu_backward_operands> {
  static constexpr const char* name = "swiglu_backward";
};
using swiglu_backward_plan = plan<swiglu_backward_op>;
inline constexpr one_line_call<swiglu_backward_op> swiglu_backward;

}  // namespace gantry::dnn
