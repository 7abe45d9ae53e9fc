#include "launch/runtime/side_work.hpp"

#include <gantry/launch/error.hpp>

#include "launch/core/per_context.hpp"

namespace gantry::detail {

// hipDeviceSynchronize spoils a capture on any thread, in any mode. hipFree makes the same wait and does not.
hipError_t wait_for_device() noexcept {
  const outside_capture allowed;
  void* byte = nullptr;
  const hipError_t status = hipMalloc(&byte, 1);
  if (status != hipErrorOutOfMemory) return status == hipSuccess ? hipFree(byte) : status;
  static_cast<void>(hipGetLastError());
  return hipDeviceSynchronize();
}

stream_ref side_stream() {
  return once_per_context([] {
    hipStream_t stream = nullptr;
    check(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), "creating a stream for copies");
    return stream;
  });
}

}  // namespace gantry::detail
