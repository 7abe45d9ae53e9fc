#pragma once

#include <gantry/dnn/activation.hpp>

#include <limits>

#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/codes.hpp"

namespace gantry::detail {

/// Returns the normal distribution's mass below -|x|, within 10^-7, and within 0.02% of itself up to 5. The polynomial
/// is a minimax fit of its logarithm, and keeps falling. It takes half the instructions of erff.
__device__ __forceinline__ float normal_tail(float x) {
  constexpr float coefficients[] = {1.72580185e-5f,  -8.24593953e-5f, -3.77573946e-4f, 7.35550048e-3f,
                                    -5.26762158e-2f, -0.459158361f,   -1.15110958f,    -1};
  float logarithm = -1.00375917e-6f;
#pragma unroll
  for (const float each : coefficients) logarithm = fmaf(logarithm, fabsf(x), each);
  return fast_exp2(logarithm);
}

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
    return run_of<float, N>([&](int i) { return fmaf(-fminf(fabsf(x[i]), 100), normal_tail(x[i]), fmaxf(x[i], 0)); });

  // (1 + tanh(u)) / 2 is sigmoid(2 u), so both of the others are x sigmoid(a x + b x^3). Swish's b is too small to
  // count, but it keeps 0 times infinity away.
  const float a = -log2_e * (function == swish ? 1 : 1.59576912f),
              b = -log2_e * (function == swish ? 1e-30f : 0.07135482f);
  return run_of<float, N>(
      [&](int i) { return bounded(i) * fast_reciprocal(1 + fast_exp2(x[i] * (a + b * x[i] * x[i]))); });
}

}  // namespace gantry::detail
