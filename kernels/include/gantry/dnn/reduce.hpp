#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

/// `l1` is the sum of magnitudes, and `l2` is the root of the sum of squares. Over no elements, a sum is 0, prod is 1,
/// max is -inf, min is inf, and mean is NaN.
enum class reduce_function { sum, mean, l1, l2, max, min, prod };

struct reduce_attributes {
  reduce_function function = reduce_function::sum;
  dimensions axes;  ///< Negative axes count from the end. With no axes, dst is a copy of src.
  bool keep_dims = false;
  bool propagate_nan = true;  ///< Whether a NaN wins max and min, or is passed over.
};

dimensions reduce_shape(const reduce_attributes& attributes, const dimensions& src);

/// Reduces src over the given axes.
struct reduce_op : tensor_operation<reduce_attributes, unary_operands> {
  static constexpr const char* name = "reduce";
};
using reduce_plan = plan<reduce_op>;
inline constexpr one_line_call<reduce_op> reduce;

}  // namespace gantry::dnn
