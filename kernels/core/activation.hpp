#pragma once

#include <gantry/dnn/activation.hpp>

#include "kernels/core/codes.hpp"
#include "kernels/core/primitives/instructions.hpp"

namespace gantry::detail {

/// Each lets a NaN through.
template <std::size_t N>
__device__ __forceinline__ std::array<float, N> activated(dnn::activation_function function,
                                                          const std::array<float, N>& x) {
  using enum dnn::activation_function;
  if (function == none) return x;
  if (function == relu) return run_of<float, N>([&](int i) { return x[i] < 0 ? 0 : x[i]; });
  if (function == gelu_erf)
    return run_of<float, N>([&](int i) { return 0.5f * x[i] * (1 + erff(x[i] * 0.70710678f)); });

  // (1 + tanh(u)) / 2 is sigmoid(2 u), so both of the others are x sigmoid(a x + b x^3).
  const float a = function == swish ? 1 : 1.59576912f, b = function == swish ? 0 : 0.07135482f;
  return run_of<float, N>([&](int i) {
    const float bounded = fminf(x[i], 100);  // Far past where the sigmoid is 1. It keeps 0 times infinity away.
    return __fdividef(x[i], 1 + fast_exp(-bounded * (a + b * bounded * bounded)));
  });
}

}  // namespace gantry::detail
