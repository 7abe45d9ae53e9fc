// The declaration of the operation that CONTRIBUTING.md adds as its example.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct l1_normalize_attributes {
  std::int64_t axis = -1;
  float epsilon = 1e-12f;
};

/// dst = src / max(the sum of |src| along one axis, epsilon).
struct l1_normalize_op : tensor_operation<l1_normalize_attributes, unary_operands> {
  static constexpr const char* name = "l1_normalize";
};
using l1_normalize_plan = plan<l1_normalize_op>;
inline constexpr one_line_call<l1_normalize_op> l1_normalize;

}  // namespace gantry::dnn
