// Checks a caller's attributes and layouts, and turns them into a convolution that has no pointers yet.
#pragma once

#include <gantry/dnn/convolution.hpp>

#include "kernels/dnn/conv/problem.hpp"

namespace gantry::detail {

inline constexpr tensor_checks forward_checks{"convolution"}, data_checks{"convolution_backward_data"},
    weights_checks{"convolution_backward_weights"};

convolution checked_forward(const dnn::convolution_attributes& given, const dnn::convolution_op::layouts& layouts);

convolution checked_backward_data(const dnn::convolution_attributes& given, const tensor_layout& diff_dst,
                                  const tensor_layout& weights, const tensor_layout& diff_src);

convolution checked_backward_weights(const dnn::convolution_attributes& given, const tensor_layout& src,
                                     const tensor_layout& diff_dst, const tensor_layout& diff_weights);

}  // namespace gantry::detail
