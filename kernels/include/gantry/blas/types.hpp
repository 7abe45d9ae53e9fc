#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>

#include <cstdint>

namespace gantry::blas {

/// What is done to a matrix before it is used. The values are hipBLAS's.
enum class op { none = 111, transpose, conjugate_transpose };

/// An alpha or a beta: a number, or the device address from which the kernel reads one when it runs.
class scalar {
 public:
  constexpr scalar(double value) noexcept : value_(value) {}

  static constexpr scalar on_device(const float* address) noexcept { return {address, true}; }

  [[nodiscard]] constexpr bool is_on_device() const noexcept { return is_on_device_; }
  [[nodiscard]] constexpr double value() const noexcept { return value_; }
  [[nodiscard]] constexpr input_pointer address() const noexcept { return address_; }

 private:
  constexpr scalar(input_pointer address, bool on_device) noexcept : address_(address), is_on_device_(on_device) {}

  double value_ = 0;
  input_pointer address_;
  bool is_on_device_ = false;
};

}  // namespace gantry::blas
