// The arithmetic of the element-wise operations. The function is chosen once for a run of elements.
#pragma once

#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/activation.hpp"
#include "kernels/dnn/pointwise/pointwise.hpp"

namespace gantry::detail {

// Each of these propagates a NaN.

__device__ __forceinline__ float clamped(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

/// A factor of 0 gives 0 even beside an infinity, which is the limit of every function here that has such a product.
__device__ __forceinline__ float times(float factor, float x) { return factor == 0 && std::isinf(x) ? 0 : factor * x; }

__device__ __forceinline__ float sigmoid(float x) { return fast_reciprocal(1 + fast_exp(-x)); }

/// ln(1 + e^(beta x)) / beta, which overflows only where x does.
__device__ __forceinline__ float softplus(float x, float beta = 1) {
  return (beta * x < 0 ? 0 : x) + log1pf(expf(-fabsf(beta * x))) / beta;
}

/// With `IsCommon`, only the functions that is_common() names are compiled.
template <bool IsCommon, std::size_t N>
__device__ __forceinline__ std::array<float, N> unary_values(const pointwise_function& f,
                                                             const std::array<float, N>& in) {
  const auto each = [&](auto of) { return run_of<float, N>([&](int i) { return of(in[i]); }); };
  const float alpha = f.alpha, beta = f.beta;
  using enum dnn::unary_function;
  switch (f.unary) {
    case clamp: return each([&](float x) { return clamped(x, alpha, beta); });
    case gelu_erf: return activated(dnn::activation_function::gelu_erf, in);
    case gelu_tanh: return activated(dnn::activation_function::gelu_tanh, in);
    case hard_swish: return each([](float x) { return x <= -3 ? 0 : x >= 3 ? x : x * (x + 3) * (1.0f / 6); });
    case leaky_relu: return each([&](float x) { return x < 0 ? times(alpha, x) : x; });
    case relu: return activated(dnn::activation_function::relu, in);
    case sigmoid: return each([](float x) { return detail::sigmoid(x); });
    case swish:
      if (IsCommon || alpha == 1) return activated(dnn::activation_function::swish, in);
      return each([&](float x) { return times(detail::sigmoid(times(alpha, x)), x); });
    case tanh: return each([](float x) { return tanhf(x); });
    default: break;
  }
  if (IsCommon) return in;
  switch (f.unary) {
    case abs: return each([](float x) { return fabsf(x); });
    case elu: return each([&](float x) { return x < 0 ? alpha * expm1f(x) : x; });
    case exp: return each([](float x) { return expf(x); });
    case hard_sigmoid: return each([&](float x) { return clamped(times(alpha, x) + beta, 0, 1); });
    case bounded_relu:
      return each([&](float x) { return x < alpha ? alpha + times(f.slope, x - alpha) : x > beta ? beta : x; });
    case log: return each([](float x) { return logf(x); });
    case mish: return each([](float x) { return times(tanhf(detail::softplus(x)), x); });
    case pow: return each([&](float x) { return powf(x, beta); });
    case reciprocal: return each([](float x) { return 1 / x; });
    case round: return each([](float x) { return rintf(x); });
    case softplus: return each([&](float x) { return detail::softplus(x, beta); });
    case sqrt: return each([](float x) { return sqrtf(x); });
    case square: return each([](float x) { return x * x; });
    case ceil: return each([](float x) { return ceilf(x); });
    case floor: return each([](float x) { return floorf(x); });
    case negate: return each([](float x) { return -x; });
    case erf: return each([](float x) { return erff(x); });
    case rsqrt: return each([](float x) { return rsqrtf(x); });
    case sin: return each([](float x) { return sinf(x); });
    case tan: return each([](float x) { return tanf(x); });
    default: return each([](float x) { return x == 0 ? 1.0f : 0.0f; });
  }
}

/// Returns f' at each x or, where can_use_dst allows, at each y = f(x). At a corner it is 0, except for elu, leaky_relu
/// and bounded_relu, which take the slope on the left.
template <bool IsCommon, std::size_t N>
__device__ __forceinline__ std::array<float, N> derivatives(const pointwise_function& f,
                                                            const std::array<float, N>& in) {
  const auto each = [&](auto of) { return run_of<float, N>([&](int i) { return of(in[i]); }); };
  const float alpha = f.alpha, beta = f.beta;
  const auto finite = [](float x) { return fminf(fmaxf(x, -1e6f), 1e6f); };  // Another factor carries any NaN.
  const auto is_between = [](float x, float low, float high) { return x > low && x < high; };
  using enum dnn::unary_function;
  switch (f.unary) {
    case clamp: return each([&](float y) { return is_between(y, alpha, beta) ? 1.0f : 0.0f; });
    case relu: return each([](float y) { return y > 0 ? 1.0f : 0.0f; });
    case sigmoid: return each([](float y) { return y * (1 - y); });
    case tanh: return each([](float y) { return (1 - y) * (1 + y); });

    case gelu_erf:
      return each([&](float given) {
        const float x = finite(given), tail = normal_tail(given);
        return (x < 0 ? tail : 1 - tail) + 0.39894228f * x * fast_exp2(-0.5f * log2_e * x * x);
      });
    case gelu_tanh:
      return each([&](float given) {
        const float x = finite(given), s = detail::sigmoid(given * (1.59576912f + 0.07135482f * x * x));
        return s + x * s * (1 - s) * (1.59576912f + 0.21406446f * x * x);
      });
    case hard_swish: return each([](float x) { return x <= -3 ? 0 : x >= 3 ? 1 : x * (1.0f / 3) + 0.5f; });
    case leaky_relu: return each([&](float x) { return x > 0 ? 1 : alpha; });
    case swish:
      return each([&](float x) {
        const float scaled = IsCommon ? x : times(alpha, x), s = detail::sigmoid(scaled);
        return s + s * (1 - s) * finite(scaled);
      });
    default: break;
  }
  if (IsCommon) return in;
  switch (f.unary) {
    case elu: return each([&](float y) { return y > 0 ? 1 : y + alpha; });
    case sqrt: return each([](float y) { return 0.5f / y; });
    case abs: return each([](float x) { return x > 0 ? 1.0f : x < 0 ? -1.0f : 0.0f; });
    case exp: return each([](float x) { return expf(x); });
    case hard_sigmoid: return each([&](float x) { return is_between(alpha * x + beta, 0, 1) ? alpha : 0; });
    case bounded_relu: return each([&](float x) { return x > beta ? 0 : x > alpha ? 1 : f.slope; });
    case log: return each([](float x) { return 1 / x; });
    case mish:
      return each([](float x) {
        const float t = tanhf(detail::softplus(x));
        return t + times((1 - t) * (1 + t) * detail::sigmoid(x), x);
      });
    case pow: return each([&](float x) { return beta == 0 ? 0 : beta * powf(x, beta - 1); });
    case reciprocal: return each([](float x) { return -(1 / x) / x; });
    case softplus: return each([&](float x) { return detail::sigmoid(beta * x); });
    case square: return each([](float x) { return 2 * x; });
    case negate: return each([](float /*x*/) { return -1.0f; });
    case erf: return each([](float x) { return 1.12837917f * expf(-x * x); });
    case rsqrt: return each([](float x) { return -0.5f * rsqrtf(x) / x; });
    case sin: return each([](float x) { return cosf(x); });
    case tan:
      return each([](float x) {
        const float t = tanf(x);
        return 1 + t * t;
      });
    default: return {};
  }
}

template <std::size_t N>
__device__ __forceinline__ std::array<float, N> binary_values(dnn::binary_function function,
                                                              const std::array<float, N>& first,
                                                              const std::array<float, N>& second) {
  const auto each = [&](auto of) {
    return run_of<float, N>([&](int i) { return static_cast<float>(of(first[i], second[i])); });
  };
  using enum dnn::binary_function;
  switch (function) {
    case add: return each([](float a, float b) { return a + b; });
    case subtract: return each([](float a, float b) { return a - b; });
    case multiply: return each([](float a, float b) { return a * b; });
    case divide: return each([](float a, float b) { return a / b; });
    case maximum: return each([](float a, float b) { return max_or_nan(a, b); });
    case minimum: return each([](float a, float b) { return -max_or_nan(-a, -b); });
    case squared_difference: return each([](float a, float b) { return (a - b) * (a - b); });
    case add_square: return each([](float a, float b) { return fmaf(b, b, a); });
    case equal: return each([](float a, float b) { return a == b; });
    case not_equal: return each([](float a, float b) { return a != b; });
    case greater: return each([](float a, float b) { return a > b; });
    case greater_equal: return each([](float a, float b) { return a >= b; });
    case less: return each([](float a, float b) { return a < b; });
    case less_equal: return each([](float a, float b) { return a <= b; });
    case logical_and: return each([](float a, float b) { return a != 0 && b != 0; });
    default: return each([](float a, float b) { return a != 0 || b != 0; });
  }
}

// These take the runs of one, two and three inputs.

template <bool IsCommon, std::size_t N>
__device__ __forceinline__ std::array<float, N> evaluate(const pointwise_function& f,
                                                         const std::array<std::array<float, N>, 1>& in) {
  return f.kind == pointwise_kind::cast ? in[0] : unary_values<IsCommon>(f, in[0]);
}

template <bool IsCommon, std::size_t N>
__device__ __forceinline__ std::array<float, N> evaluate(const pointwise_function& f,
                                                         const std::array<std::array<float, N>, 3>& in) {
  const std::array<float, N>&a = in[0], &b = in[1], &c = in[2];
  if (f.kind == pointwise_kind::select) return run_of<float, N>([&](int i) { return a[i] != 0 ? b[i] : c[i]; });
  return run_of<float, N>([&](int i) { return a[i] > 0 ? c[i] : c[i] * b[i]; });
}

template <bool IsCommon, std::size_t N>
__device__ __forceinline__ std::array<float, N> evaluate(const pointwise_function& f,
                                                         const std::array<std::array<float, N>, 2>& in) {
  const std::array<float, N>&given = in[0], &b = in[1];
  std::array<float, N> a = given;
  using enum pointwise_kind;
  if (f.kind == binary) return binary_values(f.binary, a, b);
  if (!IsCommon && f.kind == prelu) return run_of<float, N>([&](int i) { return a[i] > 0 ? a[i] : times(b[i], a[i]); });
  if (!IsCommon && f.kind == slope_gradient) return run_of<float, N>([&](int i) { return a[i] > 0 ? 0 : a[i] * b[i]; });

  // Of the functions that can_use_dst() names, relu and clamp have the same derivative at src as at dst.
  using dnn::unary_function;
  const auto each = [&](auto of) { return run_of<float, N>([&](int i) { return of(given[i]); }); };
  std::array<float, N> slopes;
  if (!IsCommon && f.kind == gradient_from_src && f.unary == unary_function::elu) {
    slopes = each([&](float x) { return x > 0 ? 1 : f.alpha * expf(x); });
  } else {
    if (f.kind == gradient_from_src && f.unary == unary_function::sigmoid) a = each([](float x) { return sigmoid(x); });
    if (f.kind == gradient_from_src && f.unary == unary_function::tanh) a = each([](float x) { return tanhf(x); });
    if (!IsCommon && f.kind == gradient_from_src && f.unary == unary_function::sqrt)
      a = each([](float x) { return sqrtf(x); });
    slopes = derivatives<IsCommon>(f, a);
  }
  return run_of<float, N>([&](int i) { return slopes[i] == 0 ? 0 : slopes[i] * b[i]; });
}

}  // namespace gantry::detail
