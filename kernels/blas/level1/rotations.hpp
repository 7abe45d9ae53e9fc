// Constructs plane rotations. This runs on the device and, in hipBLAS's host pointer mode, on the host.
#pragma once

#include "kernels/core/numbers.hpp"

namespace gantry::detail {

/// This is Netlib's rotg. r takes the sign of the larger input, and z is one number from which c and s can be
/// recovered.
template <class Real>
__host__ __device__ void make_rotation(Real& a, Real& b, Real& c, Real& s) {
  const bool is_a_larger = std::fabs(a) > std::fabs(b);
  const Real r = b == 0 ? a : std::copysign(std::hypot(a, b), is_a_larger ? a : b);
  c = b == 0 ? 1 : a / r;
  s = b == 0 ? 0 : b / r;
  b = is_a_larger || b == 0 ? s : c != 0 ? 1 / c : 1;
  a = r;
}

/// For complex numbers r takes the phase of a, and b stays as it is.
template <class Real>
__host__ __device__ void make_rotation(complex<Real>& a, const complex<Real>& b, Real& c, complex<Real>& s) {
  const Real of_a = std::hypot(a.real, a.imaginary), of_b = std::hypot(b.real, b.imaginary);
  const Real length = std::hypot(of_a, of_b);
  const complex<Real> phase = of_a == 0 ? complex<Real>{1, 0} : a / of_a;
  c = of_b == 0 ? 1 : of_a / length;
  s = of_b == 0 ? complex<Real>{} : phase * (conjugate_if(true, b) / length);
  if (of_b != 0) a = length * phase;
}

/// The matrix H of rotm. The flag says which of its elements `param` holds, and the others are 1, 0 or -1.
template <class Real>
struct modified_rotation {
  static constexpr Real identity = -2, whole = -1, unit_diagonal = 0, unit_corners = 1;

  Real flag, h11, h21, h12, h22;

  [[nodiscard]] constexpr modified_rotation spelled_out() const {
    if (flag == identity) return {whole, 1, 0, 0, 1};
    if (flag == unit_diagonal) return {whole, 1, h21, h12, 1};
    return flag > 0 ? modified_rotation{whole, h11, -1, 1, h22} : *this;
  }

  constexpr void store(Real* param) const {
    param[0] = flag;
    if (flag == whole || flag == unit_corners) param[1] = h11, param[4] = h22;
    if (flag == whole || flag == unit_diagonal) param[2] = h21, param[3] = h12;
  }
};

/// Netlib's rotmg. Of H's two forms it takes the one whose elements are the smaller.
template <class Real>
__host__ __device__ void make_modified_rotation(Real& d1, Real& d2, Real& x1, Real y1, Real* param) {
  using rotation = modified_rotation<Real>;
  const Real p1 = d1 * x1, p2 = d2 * y1;
  if (d1 >= 0 && p2 == 0) return rotation{rotation::identity}.store(param);

  const bool keeps_order = std::fabs(p1 * x1) > std::fabs(p2 * y1);
  rotation h = keeps_order ? rotation{rotation::unit_diagonal, 1, -y1 / x1, p2 / p1, 1}
                           : rotation{rotation::unit_corners, p1 / p2, -1, 1, x1 / y1};
  const Real determinant = h.h11 * h.h22 - h.h12 * h.h21;
  if (d1 < 0 || (keeps_order ? determinant <= 0 : p2 * y1 < 0)) {  // There is no such rotation.
    d1 = d2 = x1 = 0;
    return rotation{rotation::whole}.store(param);
  }
  const Real first = keeps_order ? d1 : d2, second = keeps_order ? d2 : d1;
  d1 = first / determinant;
  d2 = second / determinant;
  x1 = (keeps_order ? x1 : y1) * determinant;

  // Brings a weight within 2^-24 to 2^24, and returns what its row of H must be multiplied by for that.
  const auto rescale = [&](Real& weight) {
    Real factor = 1;
    while (weight != 0 && std::isfinite(weight) && (std::fabs(weight) <= 0x1p-24 || std::fabs(weight) >= 0x1p24)) {
      const auto step = static_cast<Real>(std::fabs(weight) < 1 ? 0x1p-12 : 0x1p12);
      weight /= step * step;
      factor *= step;
      h.flag = rotation::whole;
    }
    return factor;
  };
  const Real upper = rescale(d1), lower = rescale(d2);
  x1 *= upper;
  rotation{h.flag, h.h11 * upper, h.h21 * lower, h.h12 * upper, h.h22 * lower}.store(param);
}

}  // namespace gantry::detail
