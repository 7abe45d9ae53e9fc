// Estimates in clocks, good enough to rank the methods of one product.
#pragma once

#include "kernels/product/preparation.hpp"

namespace gantry::detail {

/// Of the main loop, on a prepared product.
double estimated_clocks(const device_capabilities& device, const product& shape, const product_method& method);

double estimated_clocks(const device_capabilities& device, const operand_pass& pass);

}  // namespace gantry::detail
