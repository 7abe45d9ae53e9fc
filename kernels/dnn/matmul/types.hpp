#pragma once

#include <gantry/dnn/matmul.hpp>

namespace gantry::detail {

/// Checks that MatMul offers these types together, and that the attributes suit them.
void check_matmul_types(const dnn::matmul_attributes& attributes, const dnn::matmul_layouts& layouts);

}  // namespace gantry::detail
