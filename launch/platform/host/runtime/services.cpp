// The services about kernels and memory are in kernels.cpp and address_space.cpp, beside their data.
#include "platform/services.hpp"

#include "platform/host/execution/symbols.hpp"
#include "platform/host/runtime/controls.hpp"
#include "platform/host/runtime/streams.hpp"

std::vector<std::string>& gantry::detail::host::range_log() {
  thread_local std::vector<std::string> log;
  return log;
}

namespace gantry::detail::platform {
namespace {
thread_local std::size_t range_depth = 0;
}

void push_range(const char* name) {
  constexpr std::size_t most_kept = 1000;
  if (host::range_log().size() < most_kept) host::range_log().push_back(std::string(range_depth, ' ') + name);
  ++range_depth;
}

void pop_range() { --range_depth; }

hipError_t describe_device(int /*ordinal*/, device_capabilities& device) {
  device = host::model().capabilities;
  return hipSuccess;
}

std::string kernel_symbol(const void* kernel) { return host::symbol_at(kernel).name; }

hipError_t device_of(hipStream_t stream, int& ordinal) {
  if (const auto injected = host::injected_failure()) return injected;
  if (stream == hipStreamLegacy && host::model().rules == host::vendor::amd)
    return host::fail(hipErrorInvalidResourceHandle);  // The real runtime crashes.
  host::stream_table table;
  const ihipStream_t* found = table.find(stream);
  if (found == nullptr) return host::fail(hipErrorInvalidResourceHandle);
  ordinal = found->device;
  return hipSuccess;
}

bool is_device_fault(hipError_t status) {
  return status == hipErrorLaunchFailure || status == hipErrorIllegalAddress || status == hipErrorAssert;
}

bool is_missing_code(hipError_t status) {
  return status == hipErrorNoBinaryForGpu || status == hipErrorInvalidKernelFile;
}

std::uint64_t context_id() { return host::current_context(); }

hipError_t create_stream_with_own_queue(hipStream_t& stream) {
  stream = host::stream_table().create(hipStreamNonBlocking, 0, /*may_share_queue=*/false);
  return hipSuccess;
}

hipError_t wait_for_value(hipStream_t stream, const stream_value& wanted, bool accepts_more) {
  if (const auto injected = host::injected_failure()) return injected;
  return host::submit(stream, host::value_wait{wanted, accepts_more});
}

hipError_t write_value(hipStream_t stream, const stream_value& written) {
  if (const auto injected = host::injected_failure()) return injected;
  return host::submit(stream, written);
}

std::string describe_driver() { return "none: the host platform"; }

const char* missing_device_advice() { return "GANTRY_HOST_DEVICE must be hopper, cdna3, a100, mi300x or unset"; }

}  // namespace gantry::detail::platform
