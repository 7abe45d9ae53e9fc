// HIP's complex arithmetic. A function for floats has the suffix f.
#pragma once

#include <hip/hip_runtime.h>

#ifdef __cplusplus
#define GANTRY_COMPLEX_FUNCTION __host__ __device__ inline

#define GANTRY_DEFINE_COMPLEX(Complex, Real, f)                                                           \
  GANTRY_COMPLEX_FUNCTION Complex make_##Complex(Real real, Real imaginary) { return {real, imaginary}; } \
  GANTRY_COMPLEX_FUNCTION Real hipCreal##f(Complex z) { return z.x; }                                     \
  GANTRY_COMPLEX_FUNCTION Real hipCimag##f(Complex z) { return z.y; }                                     \
  GANTRY_COMPLEX_FUNCTION Real hipCsqabs##f(Complex z) { return z.x * z.x + z.y * z.y; }                  \
  GANTRY_COMPLEX_FUNCTION Real hipCabs##f(Complex z) { return hypot##f(z.x, z.y); }                       \
  GANTRY_COMPLEX_FUNCTION Complex hipConj##f(Complex z) { return {z.x, -z.y}; }                           \
  GANTRY_COMPLEX_FUNCTION Complex hipCadd##f(Complex a, Complex b) { return {a.x + b.x, a.y + b.y}; }     \
  GANTRY_COMPLEX_FUNCTION Complex hipCsub##f(Complex a, Complex b) { return {a.x - b.x, a.y - b.y}; }     \
  GANTRY_COMPLEX_FUNCTION Complex hipCmul##f(Complex a, Complex b) {                                      \
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};                                                \
  }                                                                                                       \
  GANTRY_COMPLEX_FUNCTION Complex hipCfma##f(Complex a, Complex b, Complex c) {                           \
    return hipCadd##f(hipCmul##f(a, b), c);                                                               \
  }                                                                                                       \
  /* Both are scaled first, so that the divisor's square does not overflow. */                            \
  GANTRY_COMPLEX_FUNCTION Complex hipCdiv##f(Complex a, Complex b) {                                      \
    const Real scale = fmax##f(fabs##f(b.x), fabs##f(b.y));                                               \
    const Complex divisor{b.x / scale, b.y / scale};                                                      \
    const Complex product = hipCmul##f({a.x / scale, a.y / scale}, hipConj##f(divisor));                  \
    return {product.x / hipCsqabs##f(divisor), product.y / hipCsqabs##f(divisor)};                        \
  }

GANTRY_DEFINE_COMPLEX(hipFloatComplex, float, f)
GANTRY_DEFINE_COMPLEX(hipDoubleComplex, double, )

GANTRY_COMPLEX_FUNCTION hipComplex make_hipComplex(float real, float imaginary) { return {real, imaginary}; }
GANTRY_COMPLEX_FUNCTION hipDoubleComplex hipComplexFloatToDouble(hipFloatComplex z) { return {z.x, z.y}; }

GANTRY_COMPLEX_FUNCTION hipFloatComplex hipComplexDoubleToFloat(hipDoubleComplex z) {
  return {static_cast<float>(z.x), static_cast<float>(z.y)};
}

#undef GANTRY_DEFINE_COMPLEX
#undef GANTRY_COMPLEX_FUNCTION
#endif
