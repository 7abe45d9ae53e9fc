// The played device, as HIP describes one. What a CPU cannot play, such as a clock rate, is an H100's or an MI300X's.
#include <gantry/platform/hip/runtime_api.hpp>

#include <algorithm>
#include <climits>
#include <cstdio>

#include "platform/host/runtime/device_model.hpp"

using namespace gantry::detail::host;

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int ordinal) {
  if (const auto status = require_device(ordinal)) return status;
  const gantry::device_capabilities& device = model().capabilities;
  const bool is_amd = model().rules == vendor::amd;
  hipDeviceProp_t& own = *properties = {};
  std::snprintf(own.name, sizeof own.name, "%s", device.name.c_str());
  std::snprintf(own.gcnArchName, sizeof own.gcnArchName, "%s", is_amd ? "gfx942" : "sm_90");
  own.major = 9;
  own.minor = is_amd ? 4 : 0;
  own.pciBusID = ordinal + 1;
  own.clockRate = own.clockInstructionRate = 1'000'000;  // In kHz, as clock64 ticks.
  own.memoryClockRate = is_amd ? 1'300'000 : 2'619'000;
  own.memoryBusWidth = is_amd ? 8192 : 5120;

  own.multiProcessorCount = device.multiprocessors;
  own.warpSize = device.warp_size;
  own.maxThreadsPerBlock = device.max_threads_per_block;
  own.maxThreadsPerMultiProcessor = model().threads_per_multiprocessor;
  own.maxBlocksPerMultiProcessor = model().blocks_per_multiprocessor;
  std::ranges::copy(device.max_block, own.maxThreadsDim);
  std::ranges::copy(device.max_grid, own.maxGridSize);
  own.regsPerBlock = own.regsPerMultiprocessor = 65536;

  own.totalGlobalMem = device.memory_bytes;
  own.totalConstMem = 65536;
  own.sharedMemPerBlock = device.default_shared_bytes;
  own.sharedMemPerBlockOptin = device.max_shared_bytes;
  own.sharedMemPerMultiprocessor = own.maxSharedMemoryPerMultiProcessor = model().shared_bytes_per_multiprocessor;
  own.l2CacheSize = static_cast<int>(device.l2_bytes);
  own.persistingL2CacheMaxSize = static_cast<int>(device.max_persisting_l2_bytes);
  own.memPitch = INT_MAX;
  own.textureAlignment = 256;

  own.clusterLaunch = device.max_cluster_size > 1 ? 1 : 0;
  own.asyncEngineCount = 2;
  own.canMapHostMemory = own.canUseHostPointerForRegisteredMem = own.concurrentKernels = own.concurrentManagedAccess =
      own.cooperativeLaunch = own.deviceOverlap = own.hostNativeAtomicSupported = own.hostRegisterSupported =
          own.managedMemory = own.memoryPoolsSupported = own.streamPrioritiesSupported = own.unifiedAddressing = 1;
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int ordinal) {
  hipDeviceProp_t properties;
  if (const auto status = hipGetDeviceProperties(&properties, ordinal)) return status;
  const int values[]{
#define GANTRY_ATTRIBUTE(name, cuda_name, field) static_cast<int>(properties.field),
#include <gantry/platform/device_attributes.def>
#undef GANTRY_ATTRIBUTE
  };
  if (value == nullptr || static_cast<std::size_t>(attribute) >= std::size(values)) return fail(hipErrorInvalidValue);
  *value = values[attribute];
  return hipSuccess;
}

hipError_t hipDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  if (const auto status = require_device(current_device())) return status;
  if (lowest != nullptr) *lowest = model().capabilities.lowest_priority;
  if (highest != nullptr) *highest = model().capabilities.highest_priority;
  return hipSuccess;
}
