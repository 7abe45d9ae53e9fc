// Real and complex numbers behind one set of names, so that a kernel is written once for BLAS's four types.
#pragma once

#include <gantry/formats.hpp>

#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

namespace gantry::detail {

/// It has the layout of std::complex. Its product is the textbook one, as in Fortran, and recovers no infinity from a
/// NaN.
template <class Real>
struct alignas(2 * sizeof(Real)) complex {
  Real real, imaginary;

  friend constexpr bool operator==(complex, complex) = default;
  friend constexpr complex operator-(complex a) { return {-a.real, -a.imaginary}; }
  friend constexpr complex operator+(complex a, complex b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
  friend constexpr complex operator-(complex a, complex b) { return a + -b; }
  friend constexpr complex operator*(Real a, complex b) { return {a * b.real, a * b.imaginary}; }
  friend constexpr complex operator/(complex a, Real b) { return {a.real / b, a.imaginary / b}; }

  friend constexpr complex operator*(complex a, complex b) {
    return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
  }

  constexpr complex& operator+=(complex other) { return *this = *this + other; }
  constexpr complex& operator-=(complex other) { return *this = *this - other; }
};

template <class T>
inline constexpr bool is_complex_number = false;
template <class Real>
inline constexpr bool is_complex_number<complex<Real>> = true;

template <class T>
constexpr auto real_part(T x) {
  if constexpr (is_complex_number<T>) {
    return x.real;
  } else {
    return x;
  }
}

template <class T>
using real_of = decltype(real_part(T{}));

template <class T>
constexpr real_of<T> imaginary_part([[maybe_unused]] T x) {
  if constexpr (is_complex_number<T>) {
    return x.imaginary;
  } else {
    return 0;
  }
}

/// A real T drops the imaginary part.
template <class T>
constexpr T number(real_of<T> real, [[maybe_unused]] real_of<T> imaginary = 0) {
  if constexpr (is_complex_number<T>) {
    return {real, imaginary};
  } else {
    return real;
  }
}

template <class T>
constexpr T conjugate_if(bool is_wanted, T x) {
  // This flips the bit, because negating an f64 would occupy the unit that multiplies.
  using bits = std::conditional_t<sizeof(real_of<T>) == 8, std::uint64_t, std::uint32_t>;
  const bits sign = bits{is_wanted} << (8 * sizeof(bits) - 1);
  return number<T>(real_part(x), std::bit_cast<real_of<T>>(std::bit_cast<bits>(imaginary_part(x)) ^ sign));
}

/// Multiplies x by a factor. If the factor happens to be real, an infinity in one part of x does not spoil the other
/// part.
template <class T>
constexpr T scaled(T factor, T x) {
  return imaginary_part(factor) == 0 ? real_part(factor) * x : factor * x;
}

/// |re| + |im|, which is BLAS's measure of size.
template <class T>
__host__ __device__ real_of<T> sum_of_magnitudes(T x) {
  return is_complex_number<T> ? std::fabs(real_part(x)) + std::fabs(imaginary_part(x)) : std::fabs(real_part(x));
}

/// a / b. For complex numbers it is Smith's method, scaled so that it overflows only where the result does.
template <class T>
__host__ __device__ T quotient(T a, T b) {
  if constexpr (is_complex_number<T>) {
    using real = real_of<T>;
    if (b.imaginary == 0) return a / b.real;
    if (std::fabs(b.real) < std::fabs(b.imaginary)) {  // Multiply both by -i.
      a = {a.imaginary, -a.real};
      b = {b.imaginary, -b.real};
    }
    const bool is_tiny = std::fabs(b.real) < std::numeric_limits<real>::min() * real(0x1p60);
    const bool is_huge = sum_of_magnitudes(a) + sum_of_magnitudes(b) > std::numeric_limits<real>::max() / 2;
    const real scale = is_tiny ? real(0x1p60) : is_huge ? real(0.5) : 1, ratio = b.imaginary / b.real;
    a = scale * a;
    b = scale * b;
    return T{a.real + a.imaginary * ratio, a.imaginary - a.real * ratio} / (b.real + b.imaginary * ratio);
  } else {
    return a / b;
  }
}

template <class T>
inline constexpr data_type type_of_number = is_complex_number<T> ? (sizeof(T) == 8 ? data_type::c32 : data_type::c64)
                                                                 : (sizeof(T) == 4 ? data_type::f32 : data_type::f64);

/// Returns `make(T{})` for the one of BLAS's four types that `type` names.
template <class Make>
constexpr auto with_number(data_type type, Make make) {
  switch (type) {
    case data_type::f64: return make(double{});
    case data_type::c32: return make(complex<float>{});
    case data_type::c64: return make(complex<double>{});
    default: return make(float{});
  }
}

}  // namespace gantry::detail
