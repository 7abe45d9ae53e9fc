/// \file
/// StaticReshape, StaticTranspose and Concat. They take any type, and copy its bits.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct reshape_attributes {
  dimensions shape;           ///< One extent may be -1, and is inferred.
  bool special_zero = false;  ///< Whether a 0 stands for src's extent on that axis.
};

dimensions reshape_shape(const reshape_attributes& attributes, const dimensions& src);

/// Copies src into another shape. If neither src nor dst is dense, its workspace holds a copy.
struct reshape_op : tensor_operation<reshape_attributes, unary_operands> {
  static constexpr const char* name = "reshape";
};
using reshape_plan = plan<reshape_op>;
inline constexpr one_line_call<reshape_op> reshape;

struct transpose_attributes {
  dimensions order;  ///< Axis i of dst is axis order[i] of src. Negative ones count from the end.
};

dimensions transpose_shape(const transpose_attributes& attributes, const dimensions& src);

/// Copies src with its axes in another order.
struct transpose_op : tensor_operation<transpose_attributes, unary_operands> {
  static constexpr const char* name = "transpose";
};
using transpose_plan = plan<transpose_op>;
inline constexpr one_line_call<transpose_op> transpose;

struct concat_attributes {
  std::int64_t axis = 0;  ///< A negative axis counts from the end.
};

dimensions concat_shape(const concat_attributes& attributes, const std::vector<dimensions>& srcs);

template <class As>
struct concat_operands {
  typename As::inputs srcs;
  typename As::output dst;
  static constexpr std::array names{"srcs", "dst"};
};

/// Joins the inputs along one axis. It takes types of 8 bits or more.
struct concat_op : tensor_operation<concat_attributes, concat_operands> {
  static constexpr const char* name = "concat";
};
using concat_plan = plan<concat_op>;
inline constexpr one_line_call<concat_op> concat;

}  // namespace gantry::dnn
