/// \file
/// The element-wise routines of level 1, and the construction of plane rotations.
#pragma once

#include <gantry/blas/types.hpp>

#include <array>

namespace gantry::blas {

/// y = alpha x + y
void axpy(const context& on, std::int64_t n, scalar alpha, input_pointer x, std::int64_t incx, output_pointer y,
          std::int64_t incy);

/// x = alpha x, even where alpha is 0 and x is NaN. With an increment below 1 it does nothing.
void scal(const context& on, std::int64_t n, scalar alpha, output_pointer x, std::int64_t incx);

/// y = x
void copy(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, output_pointer y, std::int64_t incy);

void swap(const context& on, std::int64_t n, output_pointer x, std::int64_t incx, output_pointer y, std::int64_t incy);

/// (x, y) = (c x + s y, c y - conj(s) x), where c is real.
void rot(const context& on, std::int64_t n, output_pointer x, std::int64_t incx, output_pointer y, std::int64_t incy,
         scalar c, scalar s);

/// (x, y) = H (x, y), in f32 or f64. `param` is Netlib's flag and H, as rotmg leaves them on the device.
void rotm(const context& on, std::int64_t n, output_pointer x, std::int64_t incx, output_pointer y, std::int64_t incy,
          input_pointer param);

/// This form takes `param` from the host.
void rotm(const context& on, std::int64_t n, output_pointer x, std::int64_t incx, output_pointer y, std::int64_t incy,
          const std::array<double, 5>& param);

/// Finds the c and s with which rot takes (a, b) to (r, 0). a becomes r and, for real numbers, b becomes Netlib's z.
/// All four are on the device.
void rotg(const context& on, output_pointer a, output_pointer b, output_pointer c, output_pointer s);

/// Finds the rotation for rotm that zeroes the second part of the vector (sqrt(d1) x1, sqrt(d2) y1).
void rotmg(const context& on, output_pointer d1, output_pointer d2, output_pointer x1, input_pointer y1,
           output_pointer param);

}  // namespace gantry::blas
