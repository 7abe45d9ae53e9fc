// No exception crosses the C interface. Each becomes a status, and a text for gantryGetLastErrorString.
#pragma once

#include <gantry/backend.h>

#include <stdexcept>

#include "launch/core/message.hpp"

namespace gantry::detail::backend {

struct refusal : std::runtime_error {
  gantryStatus_t status;

  refusal(gantryStatus_t answer, const std::string& text) : runtime_error(text), status(answer) {}
};

template <class... Parts>
[[noreturn, gnu::cold]] void refuse_as(gantryStatus_t status, const Parts&... parts) {
  throw refusal(status, concatenate(parts...));
}

template <class... Parts>
[[noreturn, gnu::cold]] void bad_param(const Parts&... parts) {
  refuse_as(GANTRY_STATUS_BAD_PARAM, parts...);
}

template <class T>
T* not_null(const char* field, T* pointer) {
  if (pointer == nullptr) refuse_as(GANTRY_STATUS_BAD_PARAM_NULL_POINTER, field, " is null");
  return pointer;
}

// These two are for a catch block.

/// Throws the current exception again, with the status that it would have had and with `context` before its text.
[[noreturn]] void rethrow_within(const std::string& context);

gantryStatus_t keep_current_exception(const char* function) noexcept;

template <class Body>
gantryStatus_t guarded(const char* function, Body body) noexcept {
  try {
    body();
    return GANTRY_STATUS_SUCCESS;
  } catch (...) {
    return keep_current_exception(function);
  }
}

}  // namespace gantry::detail::backend
