#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>

#include <complex>
#include <cstdint>

namespace gantry {

template <>
inline constexpr data_type data_type_of<std::complex<float>> = data_type::c32;
template <>
inline constexpr data_type data_type_of<std::complex<double>> = data_type::c64;

namespace blas {

// The values of these four are hipBLAS's.

/// What is done to a matrix before it is used.
enum class op { none = 111, transpose, conjugate_transpose };

/// The triangle of a square matrix that is stored. The other is never read or written.
enum class fill { upper = 121, lower };

/// A unit diagonal counts as ones, whatever is stored there.
enum class diagonal { non_unit = 131, unit };

/// Where the symmetric, triangular or diagonal matrix stands in a product.
enum class side { left = 141, right };

/// Netlib's three: `banded` keeps each diagonal in a row, and `packed` a triangle's columns with no gap between them.
enum class storage { full, banded, packed };

/// An alpha or a beta: a number, or the device address from which the kernel reads one when it runs.
class scalar {
 public:
  constexpr scalar(double value) noexcept : value_(value) {}

  template <class Real>
  constexpr scalar(std::complex<Real> value) noexcept : value_(value) {}

  /// Of the routine's type, or of its real part's. For 16-bit floats it may be a float, as a `void*` is taken to be.
  static constexpr scalar on_device(input_pointer address) noexcept { return {address, true}; }

  [[nodiscard]] constexpr bool is_on_device() const noexcept { return is_on_device_; }
  [[nodiscard]] constexpr double value() const noexcept { return value_.real(); }
  [[nodiscard]] constexpr double imaginary_part() const noexcept { return value_.imag(); }
  [[nodiscard]] constexpr input_pointer address() const noexcept { return address_; }

 private:
  constexpr scalar(input_pointer address, bool on_device) noexcept : address_(address), is_on_device_(on_device) {}

  std::complex<double> value_;
  input_pointer address_;
  bool is_on_device_ = false;
};

/// Many problems of one shape. Each operand's lie a stride apart, in elements; or else the run is `run_batched`, and is
/// given an array of pointers for each.
struct batches {
  std::int64_t count = 1;
  std::int64_t stride_a = 0, stride_b = 0, stride_c = 0;  ///< For gemv, those of A, x and y.
  bool are_pointer_arrays = false;

  friend bool operator==(const batches&, const batches&) = default;
};

}  // namespace blas
}  // namespace gantry
