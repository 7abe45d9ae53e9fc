#include "bindings/backend/status.hpp"

#include <array>
#include <cstdio>

namespace gantry::detail::backend {
namespace {

/// The buffer has a fixed size, so that keeping a text cannot itself fail.
thread_local char last_error[1024];

gantryStatus_t status_of(const std::exception& failure) {
  if (const auto* own = dynamic_cast<const refusal*>(&failure)) return own->status;
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) return GANTRY_STATUS_ALLOC_FAILED;
  const auto* of_suite = dynamic_cast<const error*>(&failure);
  if (of_suite == nullptr) return GANTRY_STATUS_INTERNAL_ERROR;
  switch (of_suite->code()) {
    case errc::invalid_argument: return GANTRY_STATUS_BAD_PARAM;
    case errc::wrong_device: return GANTRY_STATUS_BAD_PARAM_STREAM_MISMATCH;
    case errc::unsupported:
    case errc::capture:
    case errc::no_kernel_image: return GANTRY_STATUS_NOT_SUPPORTED;
    case errc::no_device: return GANTRY_STATUS_NOT_INITIALIZED;
    case errc::out_of_memory: return GANTRY_STATUS_ALLOC_FAILED;
    default: return GANTRY_STATUS_EXECUTION_FAILED;
  }
}

}  // namespace

void rethrow_within(const std::string& context) {
  try {
    throw;
  } catch (const std::exception& failure) {
    refuse_as(status_of(failure), context, ": ", failure.what());
  }
}

gantryStatus_t keep_current_exception(const char* function) noexcept {
  const auto keep = [&](gantryStatus_t status, const char* text) {
    static_cast<void>(std::snprintf(last_error, sizeof last_error, "%s: %s", function, text));
    return status;
  };
  try {
    throw;
  } catch (const std::exception& failure) {
    return keep(status_of(failure), failure.what());
  } catch (...) {
    return keep(GANTRY_STATUS_INTERNAL_ERROR, "an exception of an unknown type was thrown");
  }
}

}  // namespace gantry::detail::backend

void gantryGetLastErrorString(char* message, size_t max_size) {
  if (message != nullptr)
    static_cast<void>(std::snprintf(message, max_size, "%s", gantry::detail::backend::last_error));
}

const char* gantryGetErrorString(gantryStatus_t status) {
  constexpr std::array names{"GANTRY_STATUS_SUCCESS",
                             "GANTRY_STATUS_NOT_INITIALIZED",
                             "GANTRY_STATUS_BAD_PARAM",
                             "GANTRY_STATUS_BAD_PARAM_NULL_POINTER",
                             "GANTRY_STATUS_BAD_PARAM_NOT_FINALIZED",
                             "GANTRY_STATUS_BAD_PARAM_OUT_OF_BOUND",
                             "GANTRY_STATUS_BAD_PARAM_SIZE_INSUFFICIENT",
                             "GANTRY_STATUS_BAD_PARAM_STREAM_MISMATCH",
                             "GANTRY_STATUS_NOT_SUPPORTED",
                             "GANTRY_STATUS_INTERNAL_ERROR",
                             "GANTRY_STATUS_ALLOC_FAILED",
                             "GANTRY_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED",
                             "GANTRY_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
                             "GANTRY_STATUS_EXECUTION_FAILED",
                             "GANTRY_STATUS_PLUGIN_ERROR",
                             "GANTRY_STATUS_VERSION_MISMATCH"};
  return static_cast<std::size_t>(status) < names.size() ? names[status] : "<undefined gantryStatus_t value>";
}
