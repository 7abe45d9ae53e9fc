#pragma once

#include <gantry/dnn/linear.hpp>

#include "kernels/planning/planner.hpp"

namespace gantry::detail {

/// Plans dnn::linear as one launch, if its types and strides suit that kernel. A run needs src, weights and gamma
/// aligned to 16 bytes, and weight_scales to 4.
std::optional<bound_launch<dnn::linear_op::addresses>> plan_few_rows(planner& plan, const dnn::linear_attributes& given,
                                                                     const dnn::linear_op::layouts& of);

}  // namespace gantry::detail
