#include "platform/services.hpp"

#ifdef GANTRY_HAS_ROCTX
#include <roctracer/roctx.h>
#endif

#include <algorithm>
#include <limits>

namespace gantry::detail::platform {

hipError_t describe_device(int ordinal, device_capabilities& device) {
  hipDeviceProp_t properties{};
  if (const auto status = hipGetDeviceProperties(&properties, ordinal)) return status;
  if (const auto status = hipDeviceGetStreamPriorityRange(&device.lowest_priority, &device.highest_priority)) {
    return status;
  }

  device.name = properties.name;
  device.architecture = properties.gcnArchName;
  device.architecture = device.architecture.substr(0, device.architecture.find(':'));  // "gfx942:sramecc+:xnack-"
  device.multiprocessors = properties.multiProcessorCount;
  device.warp_size = properties.warpSize;
  device.memory_bytes = static_cast<std::int64_t>(properties.totalGlobalMem);
  device.l2_bytes = properties.l2CacheSize;

  device.max_threads_per_block = properties.maxThreadsPerBlock;
  device.max_block = {properties.maxThreadsDim[0], properties.maxThreadsDim[1], properties.maxThreadsDim[2]};
  // Held to NVIDIA's 65535 in y and z, so that a grid accepted here is accepted there.
  device.max_grid = {properties.maxGridSize[0], std::min(properties.maxGridSize[1], 65535),
                     std::min(properties.maxGridSize[2], 65535)};
  device.max_threads_per_dimension = std::numeric_limits<std::uint32_t>::max();
  device.default_shared_bytes = static_cast<std::int64_t>(properties.sharedMemPerBlock);
  device.max_shared_bytes = device.default_shared_bytes;

  if (GANTRY_HIP_HAS_CLUSTERS && properties.clusterLaunch != 0) device.max_cluster_size = 16;
  device.has_cooperative_launch = properties.cooperativeLaunch != 0;
  device.has_sync_policy = GANTRY_HIP_HAS_STREAM_ATTRIBUTES;
  // Every other hint stays off: AMD's hipLaunchKernelExC fails a launch that carries one.
  return hipSuccess;
}

hipError_t describe_kernel(const void* kernel, const kernel_signature* /*signature*/, kernel_limits& limits) {
  hipFuncAttributes attributes{};
  if (const auto status = hipFuncGetAttributes(&attributes, kernel)) return status;
  limits.max_threads_per_block = attributes.maxThreadsPerBlock;
  limits.static_shared_bytes = static_cast<std::int64_t>(attributes.sharedSizeBytes);
  return hipSuccess;
}

std::string kernel_symbol(const void* kernel) {
  const char* name = hipKernelNameRefByPtr(kernel, nullptr);
  return name != nullptr ? name : "";
}

hipError_t device_of(hipStream_t stream, int& ordinal) { return hipStreamGetDevice(stream, &ordinal); }

bool is_known_memory(const void* address) {
  hipPointerAttribute_t attributes{};
  if (hipPointerGetAttributes(&attributes, address) == hipSuccess) return attributes.type != hipMemoryTypeUnregistered;
  return hipGetLastError() != hipErrorInvalidValue;
}

bool is_device_fault(hipError_t status) {
  return status == hipErrorAssert || status == hipErrorECCNotCorrectable || status == hipErrorIllegalAddress ||
         status == hipErrorLaunchFailure || status == hipErrorLaunchTimeOut;
}

bool update_graph(hipGraphExec_t executable, hipGraph_t graph) {
  hipGraphNode_t culprit = nullptr;
  hipGraphExecUpdateResult result{};
  return hipGraphExecUpdate(executable, graph, &culprit, &result) == hipSuccess;
}

#ifdef GANTRY_HAS_ROCTX
void push_range(const char* name) { roctxRangePushA(name); }
void pop_range() { roctxRangePop(); }
#else
void push_range(const char* /*name*/) {}
void pop_range() {}
#endif

std::string describe_driver() {
  int version = 0;
  static_cast<void>(hipRuntimeGetVersion(&version));
  return "HIP " + std::to_string(version / 10'000'000) + "." + std::to_string(version / 100'000 % 100);
}

const char* missing_device_advice() {
  return "check that rocminfo lists a GPU, that you may open /dev/kfd, and that HIP_VISIBLE_DEVICES does not hide it";
}

}  // namespace gantry::detail::platform
