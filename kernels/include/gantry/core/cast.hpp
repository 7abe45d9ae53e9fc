// Copies a tensor into another type, another layout, or both. Each value is rounded once.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

namespace gantry {

struct cast_attributes {
  overflow_mode overflow = overflow_mode::saturate;     ///< Into 8-bit floats.
  e8m0_rounding rounding = e8m0_rounding::toward_zero;  ///< Into e8m0.
};

class cast_plan : public plan {
 public:
  cast_plan(const cast_attributes& attributes, const tensor_layout& src, const tensor_layout& dst);

  void run(const context& on, input_pointer src, output_pointer dst) const;
};

/// Plans for the stream's device, and runs.
void cast(const context& on, const cast_attributes& attributes, const const_tensor_view& src, const tensor_view& dst);

}  // namespace gantry
