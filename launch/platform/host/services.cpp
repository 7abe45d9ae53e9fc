// describe_kernel is in kernels.cpp and is_known_memory in memory.cpp, beside the tables that they read.
#include "platform/services.hpp"

#include "platform/host/streams.hpp"
#include "platform/host/symbols.hpp"

namespace gantry::detail::platform {

hipError_t describe_device(int /*ordinal*/, device_capabilities& device) {
  device = host::model().capabilities;
  return hipSuccess;
}

std::string kernel_symbol(const void* kernel) { return host::find_function(kernel).name; }

hipError_t device_of(hipStream_t stream, int& ordinal) {
  host::stream_table table;
  const ihipStream_t* found = table.find(stream);
  if (found == nullptr) return host::fail(hipErrorInvalidResourceHandle);
  ordinal = found->device;
  return hipSuccess;
}

bool is_device_fault(hipError_t status) { return status == hipErrorLaunchFailure; }

std::string describe_driver() { return "none: the host platform"; }

const char* missing_device_advice() { return "GANTRY_HOST_DEVICE must be hopper, cdna3 or unset"; }

}  // namespace gantry::detail::platform
