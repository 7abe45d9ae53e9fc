#include <gantry/launch/error.hpp>

#include "launch/core/message.hpp"
#include "platform/services.hpp"

namespace gantry::detail {
namespace {

errc classify(hipError_t status) {
  if (platform::is_device_fault(status)) return errc::device_fault;
  if (platform::is_missing_code(status)) return errc::no_kernel_image;
  switch (status) {
    case hipErrorNoDevice:
    case hipErrorInsufficientDriver: return errc::no_device;

    case hipErrorOutOfMemory: return errc::out_of_memory;
    case hipErrorStreamCaptureUnsupported:
    case hipErrorStreamCaptureInvalidated:
    case hipErrorStreamCaptureUnjoined: return errc::capture;
    default: return errc::runtime;
  }
}

}  // namespace

[[gnu::cold, gnu::noinline]] void throw_runtime_error(hipError_t status, std::string_view action) {
  static_cast<void>(hipGetLastError());  // It is reported here, and must not be blamed on the caller's next call.
  const errc code = classify(status);
  const std::string answer = concatenate(hipGetErrorString(status), " (", hipGetErrorName(status), ")");
  if (code == errc::no_device) {
    throw error(code, concatenate("no GPU was found: ", answer, "; ", platform::missing_device_advice()), status);
  }
  const char* consequence =
      code == errc::device_fault ? "; this is fatal: a kernel died, and the process cannot use the device again" : "";
  throw error(code, concatenate(action, " failed: ", answer, consequence), status);
}

}  // namespace gantry::detail
