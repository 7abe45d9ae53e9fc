#include "bindings/hipblas/status.hpp"

#include <array>
#include <cstdio>

namespace gantry::detail::hipblas {
namespace {

/// The buffer has a fixed size, so that keeping a text cannot itself fail.
thread_local char last_error[512];

hipblasStatus_t keep(hipblasStatus_t status, const char* text) {
  static_cast<void>(std::snprintf(last_error, sizeof last_error, "%s", text));
  return status;
}

hipblasStatus_t status_of(errc code) {
  switch (code) {
    case errc::invalid_argument:
    case errc::wrong_device: return HIPBLAS_STATUS_INVALID_VALUE;
    case errc::unsupported:
    case errc::capture: return HIPBLAS_STATUS_NOT_SUPPORTED;
    case errc::no_device: return HIPBLAS_STATUS_NOT_INITIALIZED;
    case errc::no_kernel_image: return HIPBLAS_STATUS_ARCH_MISMATCH;
    case errc::out_of_memory: return HIPBLAS_STATUS_ALLOC_FAILED;
    case errc::device_fault: return HIPBLAS_STATUS_EXECUTION_FAILED;
    default: return HIPBLAS_STATUS_INTERNAL_ERROR;
  }
}

}  // namespace

hipblasStatus_t status_of_current_exception() noexcept {
  try {
    throw;
  } catch (const refusal& failure) {
    return keep(failure.status, failure.what());
  } catch (const error& failure) {
    return keep(status_of(failure.code()), failure.what());
  } catch (const std::bad_alloc&) {
    return keep(HIPBLAS_STATUS_ALLOC_FAILED, "the host is out of memory");
  } catch (const std::exception& failure) {
    return keep(HIPBLAS_STATUS_INTERNAL_ERROR, failure.what());
  } catch (...) {
    return keep(HIPBLAS_STATUS_UNKNOWN, "an exception of an unknown type was thrown");
  }
}

}  // namespace gantry::detail::hipblas

const char* gantryHipblasLastError() { return gantry::detail::hipblas::last_error; }

const char* hipblasStatusToString(hipblasStatus_t status) {
  constexpr std::array names{
      "HIPBLAS_STATUS_SUCCESS",           "HIPBLAS_STATUS_NOT_INITIALIZED", "HIPBLAS_STATUS_ALLOC_FAILED",
      "HIPBLAS_STATUS_INVALID_VALUE",     "HIPBLAS_STATUS_MAPPING_ERROR",   "HIPBLAS_STATUS_EXECUTION_FAILED",
      "HIPBLAS_STATUS_INTERNAL_ERROR",    "HIPBLAS_STATUS_NOT_SUPPORTED",   "HIPBLAS_STATUS_ARCH_MISMATCH",
      "HIPBLAS_STATUS_HANDLE_IS_NULLPTR", "HIPBLAS_STATUS_INVALID_ENUM",    "HIPBLAS_STATUS_UNKNOWN"};
  return static_cast<std::size_t>(status) < names.size() ? names[status] : "<undefined hipblasStatus_t value>";
}
