// Checks MatMul's attributes and layouts, and turns them into a GEMM.
#pragma once

#include <gantry/dnn/matmul.hpp>

#include "kernels/core/checks.hpp"
#include "kernels/gemm/description.hpp"

namespace gantry::detail {

inline constexpr checks matmul_checks{"matmul"};

/// src is on the left, and the weights are on the right.
gemm_description checked_gemm(const dnn::matmul_attributes& attributes, const dnn::matmul_layouts& layouts);

gemm_description with_addresses(gemm_description shape, const dnn::matmul_op::addresses& at);

dimensions checked_matmul_shape(const dnn::matmul_attributes& attributes, const dimensions& src,
                                const dimensions& weights);

/// Which of an input's axes is K.
constexpr int k_axis_of_src(const dnn::matmul_attributes& attributes, int rank) {
  return rank > 1 && attributes.transpose_a ? rank - 2 : rank - 1;
}

constexpr int k_axis_of_weights(const dnn::matmul_attributes& attributes, int rank) {
  return rank > 1 && !attributes.transpose_b ? rank - 2 : rank - 1;
}

}  // namespace gantry::detail
