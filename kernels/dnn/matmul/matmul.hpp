// Checks MatMul's attributes and layouts, and turns them into a GEMM.
#pragma once

#include <gantry/dnn/matmul.hpp>

#include "kernels/gemm/description.hpp"

namespace gantry::detail {

/// src is on the left, and the weights are on the right.
gemm_description checked_gemm(const dnn::matmul_attributes& attributes, const dnn::matmul_layouts& layouts,
                              const gemm_block_scales& block_scales = {});

gemm_description with_addresses(gemm_description shape, const dnn::matmul_op::addresses& at);

}  // namespace gantry::detail
