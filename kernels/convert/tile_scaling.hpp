// Quantisation whose blocks are tiles of the last two axes, as the 128 by 128 of weights in 8-bit floats are.
#pragma once

#include <gantry/dnn/quantize.hpp>

#include "kernels/convert/conversion.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

/// The layouts have been checked, and are not empty. With `fits`, the scales are an output.
bound_launch<conversion> plan_tile_scaling(const tensor_checks& require, const conversion& checked,
                                           const dnn::quantization_attributes& given,
                                           const dnn::quantize_to_fit_op::layouts& of, bool fits);

}  // namespace gantry::detail
