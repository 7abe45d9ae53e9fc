#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

namespace gantry::dnn {

/// l1 is the sum of magnitudes, and l2 the root of the sum of squares.
/// Of no elements, a sum is 0, prod 1, max -inf, min inf, and mean NaN.
enum class reduce_function { sum, mean, l1, l2, max, min, prod };

struct reduce_attributes {
  reduce_function function = reduce_function::sum;
  dimensions axes;  ///< Negative ones count from the end. With none, dst is src.
  bool keep_dims = false;
  bool propagate_nan = true;  ///< Whether a NaN wins max and min, or is passed over.
};

dimensions reduce_shape(const reduce_attributes& attributes, const dimensions& src);

class reduce_plan : public plan {
 public:
  reduce_plan(const reduce_attributes& attributes, const tensor_layout& src, const tensor_layout& dst);

  void run(const context& on, input_pointer src, output_pointer dst) const;
};

void reduce(const context& on, const reduce_attributes& attributes, const const_tensor_view& src,
            const tensor_view& dst);

}  // namespace gantry::dnn
