// No exception crosses the C interface. Each becomes a status, and a text for gantryHipblasLastError.
#pragma once

#include <gantry/hipblas.h>

#include <stdexcept>

#include "launch/core/message.hpp"

namespace gantry::detail::hipblas {

/// An error whose status only this layer knows.
struct refusal : std::runtime_error {
  hipblasStatus_t status;

  template <class... Parts>
  explicit refusal(hipblasStatus_t answer, const Parts&... parts)
      : runtime_error(concatenate(parts...)), status(answer) {}
};

/// Call this in a catch block.
hipblasStatus_t status_of_current_exception() noexcept;

template <class Body>
hipblasStatus_t guarded(Body body) noexcept {
  try {
    body();
    return HIPBLAS_STATUS_SUCCESS;
  } catch (...) {
    return status_of_current_exception();
  }
}

/// Checks that the value belongs to its enumeration, which runs from `first` to `last`.
template <class Enum>
Enum known(const char* field, Enum value, Enum first, Enum last) {
  if (value >= first && value <= last) return value;
  throw refusal(HIPBLAS_STATUS_INVALID_ENUM, field, " = ", int{value}, " is no value of its enumeration; use ",
                first == last ? concatenate(int{first}) : concatenate(int{first}, " to ", int{last}));
}

template <class T>
T& required(const char* field, T* pointer) {
  if (pointer == nullptr) throw refusal(HIPBLAS_STATUS_INVALID_VALUE, field, " is null");
  return *pointer;
}

}  // namespace gantry::detail::hipblas
