/// \file
/// Conversion between types and layouts.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry {

struct cast_attributes {
  overflow_mode overflow = overflow_mode::saturate;     ///< This applies when dst is an 8-bit float.
  e8m0_rounding rounding = e8m0_rounding::toward_zero;  ///< This applies when dst is e8m0.
};

/// Copies a tensor into another type, another layout, or both. Each value is rounded once.
struct cast_op : tensor_operation<cast_attributes, unary_operands> {
  static constexpr const char* name = "cast";
};
using cast_plan = plan<cast_op>;
inline constexpr one_line_call<cast_op> cast;

}  // namespace gantry
