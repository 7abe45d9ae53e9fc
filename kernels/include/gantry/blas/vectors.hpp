/// \file
/// The element-wise routines of level 1, and the construction of plane rotations.
#pragma once

#include <gantry/blas/types.hpp>

#include <array>

namespace gantry::blas {

/// y = alpha x + y
void axpy(const batch& on, std::int64_t n, scalar alpha, input x, std::int64_t incx, output y, std::int64_t incy);

/// x = alpha x, even where alpha is 0 and x is NaN. With an increment below 1 it does nothing.
void scal(const batch& on, std::int64_t n, scalar alpha, output x, std::int64_t incx);

/// y = x
void copy(const batch& on, std::int64_t n, input x, std::int64_t incx, output y, std::int64_t incy);

void swap(const batch& on, std::int64_t n, output x, std::int64_t incx, output y, std::int64_t incy);

/// (x, y) = (c x + s y, c y - conj(s) x), where c is real.
void rot(const batch& on, std::int64_t n, output x, std::int64_t incx, output y, std::int64_t incy, scalar c, scalar s);

/// (x, y) = H (x, y), in f32 or f64. `param` is Netlib's flag and H, as rotmg leaves them on the device.
void rotm(const batch& on, std::int64_t n, output x, std::int64_t incx, output y, std::int64_t incy, input param);

/// This form takes `param` from the host.
void rotm(const batch& on, std::int64_t n, output x, std::int64_t incx, output y, std::int64_t incy,
          const std::array<double, 5>& param);

/// Finds the c and s with which rot takes (a, b) to (r, 0). a becomes r and, for real numbers, b becomes Netlib's z.
/// All four are on the device.
void rotg(const batch& on, output a, output b, output c, output s);

/// Finds the rotation for rotm that zeroes the second part of the vector (sqrt(d1) x1, sqrt(d2) y1).
void rotmg(const batch& on, output d1, output d2, output x1, input y1, output param);

}  // namespace gantry::blas
