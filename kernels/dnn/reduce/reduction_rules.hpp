// A rule says what state a reduction keeps of its terms. No state overflows, underflows or drifts, so any result that
// fits its type comes out.
//
// A rule gives the `identity`, the state `of` a few terms, the `merge` of two states, and the `result` of the last
// state. Its `neutral` term changes no state.
#pragma once

#include <cmath>
#include <limits>

#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/dnn/reduce/reduction.hpp"

namespace gantry::detail {

/// This serves sum, mean, l1 and l2. Most GPUs are slow in f64, so it first tries a few terms at a time in f32.
struct sum_rule {
  using state = double;

  __device__ static state identity() { return 0; }
  __device__ static float neutral(const reduction_pass& /*pass*/) { return 0; }
  __device__ static state merge(state a, state b) { return a + b; }

  template <std::size_t N>
  __device__ __forceinline__ static state of(const reduction_pass& pass, const std::array<float, N>& terms) {
    const bool squares = pass.function == dnn::reduce_function::l2,
               drops_sign = pass.function == dnn::reduce_function::l1;
    const auto sum_in = [&]<class Real>(Real sum) {
#pragma unroll
      for (const float x : terms) sum += Real{drops_sign ? fabsf(x) : x} * Real{squares ? x : 1};
      return sum;
    };
    float sum = 0;
    if (squares || drops_sign) {
      sum = sum_in(sum);
    } else {
#pragma unroll
      for (const float x : terms) sum += x;
    }
    if (!pass.options.gives_moments && (squares ? is_safe_square(sum) : std::isfinite(sum))) [[likely]]
      return sum;
    return sum_in(0.0);
  }

  __device__ static double result(const reduction_pass& pass, state sum) {
    if (pass.function == dnn::reduce_function::mean) return sum / pass.all_terms;
    return pass.function == dnn::reduce_function::l2 && !pass.options.gives_moments ? sqrt(sum) : sum;
  }
};

/// A product keeps its exponent apart, since large factors and small ones may come in any order.
struct product_rule {
  struct state {
    float mantissa;
    int exponent;
  };

  __device__ static state identity() { return {1, 0}; }
  __device__ static float neutral(const reduction_pass& /*pass*/) { return 1; }

  __device__ static state merge(state a, state b) {
    constexpr int limit = 1 << 29;  // The sum of two exponents must still fit an int.
    const state product = split(a.mantissa * b.mantissa);
    return {product.mantissa, max(min(product.exponent + a.exponent + b.exponent, limit), -limit)};
  }

  template <std::size_t N>
  __device__ __forceinline__ static state of(const reduction_pass& /*pass*/, const std::array<float, N>& terms) {
    state product = identity();
#pragma unroll
    for (const float x : terms) {
      const state factor = split(x);
      product = {product.mantissa * factor.mantissa, product.exponent + factor.exponent};
    }
    return product;
  }

  __device__ static double result(const reduction_pass& /*pass*/, state product) {
    return ldexpf(product.mantissa, product.exponent);
  }

 private:
  __device__ static state split(float x) {
    int exponent = 0;
    const float mantissa = frexpf(x, &exponent);
    return {mantissa, std::isfinite(x) ? exponent : 0};
  }
};

/// A minimum is the maximum of the negations.
struct max_rule {
  using state = float;

  __device__ static state identity() { return -std::numeric_limits<float>::infinity(); }
  __device__ static float neutral(const reduction_pass& pass) {
    return pass.function == dnn::reduce_function::min ? -identity() : identity();
  }
  __device__ static state merge(state a, state b) { return max_or_nan(a, b); }

  template <std::size_t N>
  __device__ __forceinline__ static state of(const reduction_pass& pass, const std::array<float, N>& terms) {
    state largest = identity();
#pragma unroll
    for (const float x : terms) {
      const float term = pass.function == dnn::reduce_function::min ? -x : x;
      largest = pass.options.propagates_nan ? merge(largest, term) : fmaxf(largest, term);
    }
    return largest;
  }

  __device__ static double result(const reduction_pass& pass, state largest) {
    return pass.function == dnn::reduce_function::min ? -largest : largest;
  }
};

/// The workspace has this much for each output of each part.
inline constexpr std::size_t largest_state_bytes = 8;

}  // namespace gantry::detail
