// What a product's plan and its kernels say to one another.
#pragma once

#include "kernels/core/bound_launch.hpp"
#include "kernels/core/planning_scope.hpp"
#include "kernels/product/preparation.hpp"

namespace gantry::detail {

// Each takes a prepared product, and reads its shape alone.

bound_launch<operand_pass> plan_pass(const operand_pass& shape);
bound_launch<product> plan_fma_loop(const product& shape, const product_method& method);
bound_launch<product> plan_mma_loop(const product& shape, const product_method& method);
bound_launch<product> plan_wgmma_loop(const product& shape, const product_method& method);
bound_launch<product> plan_wide_loop(const product& shape, const product_method& method);

// Whether this build has the loop for that device, and no planning_scope forbids it.

bool has_mma_loop(const device_capabilities& device, data_type inputs);
bool has_wgmma_loop(const device_capabilities& device);
bool has_f64_cores(const device_capabilities& device);

}  // namespace gantry::detail
