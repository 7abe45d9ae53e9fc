#pragma once

#include <gantry/dnn/activation.hpp>

#include <limits>

#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/codes.hpp"

namespace gantry::detail {

/// Applies an activation function. Each function propagates a NaN.
template <std::size_t N>
__device__ __forceinline__ std::array<float, N> activated(dnn::activation_function function,
                                                          const std::array<float, N>& x) {
  using enum dnn::activation_function;
  if (function == none) return x;
  if (function == relu) return run_of<float, N>([&](int i) { return x[i] < 0 ? 0 : x[i]; });
  // The other functions are x times a gate. At -inf the gate is 0, so x must be made finite. The gate carries any NaN.
  const auto bounded = [&](int i) { return fmaxf(x[i], std::numeric_limits<float>::lowest()); };
  if (function == gelu_erf)
    return run_of<float, N>([&](int i) { return 0.5f * bounded(i) * (1 + erff(x[i] * 0.70710678f)); });

  // (1 + tanh(u)) / 2 is sigmoid(2 u), so both of the others are x sigmoid(a x + b x^3). Swish's b is too small to
  // count, but it keeps 0 times infinity away.
  const float a = -log2_e * (function == swish ? 1 : 1.59576912f),
              b = -log2_e * (function == swish ? 1e-30f : 0.07135482f);
  return run_of<float, N>(
      [&](int i) { return bounded(i) * fast_reciprocal(1 + fast_exp2(x[i] * (a + b * x[i] * x[i]))); });
}

}  // namespace gantry::detail
