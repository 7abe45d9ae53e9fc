// A matmul with one row, one column or one term only waits for memory, and other operations have the kernels for that.
#pragma once

#include <gantry/dnn/matmul.hpp>

#include "kernels/gemm/description.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

/// Returns nothing where a GEMM is as quick, or is needed for its epilogue.
std::optional<implementation<dnn::matmul_op::addresses>> plan_vector_product(planner& plan, gemm_description shape);

}  // namespace gantry::detail
