// The functions of HIP's maths library that <math.h> lacks.
#pragma once

#include <gantry/platform/hip.hpp>

namespace gantry::detail::host {

/// sin(pi x), shifted by so many quarter turns. The argument is reduced exactly, so the zeros are exact.
inline double sine_of_half_turns(double x, int quarters) {
  if (!isfinite(x)) return x * 0;
  const double nearest = rint(2 * fmod(x, 2.0)), angle = M_PI * (fmod(x, 2.0) - nearest / 2);
  const int quadrant = (static_cast<int>(nearest) + quarters) & 3;
  const double value = quadrant % 2 == 0 ? sin(angle) : cos(angle);
  return quadrant < 2 ? value : -value;
}

/// e^(x^2) erfc(x). Where erfc would underflow, its asymptotic series is exact to a double.
inline double scaled_erfc(double x) {
  if (!(x > 25)) return static_cast<double>(expl(static_cast<long double>(x) * x) * erfcl(x));
  double sum = 1, term = 1;
  for (int n = 1; n < 10; ++n) sum += term *= (1 - 2 * n) / (2 * x * x);
  return sum * M_2_SQRTPI / 2 / x;
}

/// Newton's method on log erfc, which is concave, so that it converges from above. It takes 0 < y <= 1.
inline double inverse_of_erfc(double y) {
  double x = sqrt(-log(y));
  for (int step = 0; step < 8; ++step) x += (log(scaled_erfc(x)) - x * x - log(y)) * scaled_erfc(x) / M_2_SQRTPI;
  return x;
}

inline double inverse_of_erf(double y) {
  if (!(fabs(y) < 1)) return fabs(y) == 1 ? copysign(HUGE_VAL, y) : NAN;
  if (fabs(y) > 0.5) return copysign(inverse_of_erfc(1 - fabs(y)), y);
  double x = y / M_2_SQRTPI;
  for (int step = 0; step < 5; ++step) x -= (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
  return x;
}

/// The modified Bessel function of order 0 or 1, by its series, whose terms all have one sign.
inline double bessel_i(int order, double x) {
  long double term = order == 0 ? 1 : x / 2, sum = term;
  for (int k = 1; k < 2000 && fabsl(term) > fabsl(sum) * 1e-20L; ++k) sum += term *= 0.25L * x * x / (k * (k + order));
  return isnan(x) ? x : static_cast<double>(sum);
}

}  // namespace gantry::detail::host

// Each comes for a double, and with the suffix f for a float.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_DEFINE_FUNCTION(name, result) \
  GANTRY_BUILTIN double name(double x) {     \
    using namespace gantry::detail::host;    \
    return result;                           \
  }                                          \
  GANTRY_BUILTIN float name##f(float x) { return static_cast<float>(name<>(x)); }
// NOLINTEND(bugprone-macro-parentheses)

GANTRY_DEFINE_FUNCTION(sinpi, sine_of_half_turns(x, 0))
GANTRY_DEFINE_FUNCTION(cospi, sine_of_half_turns(x, 1))
GANTRY_DEFINE_FUNCTION(rcbrt, 1 / cbrt(x))
GANTRY_DEFINE_FUNCTION(erfcx, scaled_erfc(x))
GANTRY_DEFINE_FUNCTION(erfinv, inverse_of_erf(x))
GANTRY_DEFINE_FUNCTION(erfcinv, x > 0 && x < 0.5 ? inverse_of_erfc(x) : inverse_of_erf(1 - x))
GANTRY_DEFINE_FUNCTION(normcdf, erfc(-x* M_SQRT1_2) / 2)
GANTRY_DEFINE_FUNCTION(normcdfinv, -M_SQRT2* erfcinv<>(2 * x))
GANTRY_DEFINE_FUNCTION(cyl_bessel_i0, bessel_i(0, x))
GANTRY_DEFINE_FUNCTION(cyl_bessel_i1, bessel_i(1, x))

#undef GANTRY_DEFINE_FUNCTION

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_DEFINE_NORMS(T, f)                                                                                    \
  GANTRY_BUILTIN T rhypot##f(T x, T y) { return 1 / hypot(x, y); }                                                   \
  GANTRY_BUILTIN T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); }                                        \
  GANTRY_BUILTIN T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); }                         \
  GANTRY_BUILTIN T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f<>(x, y, z); }                                    \
  GANTRY_BUILTIN T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f<>(x, y, z, w); }                            \
  GANTRY_BUILTIN T norm##f(int count, const T* x) { return count > 0 ? hypot(*x, norm##f<>(count - 1, x + 1)) : 0; } \
  GANTRY_BUILTIN T rnorm##f(int count, const T* x) { return 1 / norm##f<>(count, x); }                               \
  GANTRY_BUILTIN void sincospi##f(T x, T* sine, T* cosine) {                                                         \
    *sine = sinpi##f<>(x);                                                                                           \
    *cosine = cospi##f<>(x);                                                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

GANTRY_DEFINE_NORMS(float, f)
GANTRY_DEFINE_NORMS(double, )

#undef GANTRY_DEFINE_NORMS

GANTRY_BUILTIN void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
GANTRY_BUILTIN float fdividef(float x, float y) { return x / y; }
GANTRY_BUILTIN float __frsqrt_rn(float x) { return static_cast<float>(1 / sqrt(static_cast<double>(x))); }
