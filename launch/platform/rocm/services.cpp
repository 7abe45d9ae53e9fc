#include "platform/services.hpp"

#include <map>
#include <mutex>

#include "platform/outside_capture.hpp"
#include "platform/partitions.hpp"

#ifdef GANTRY_HAS_ROCTX
#include <roctracer/roctx.h>
#endif

#include <algorithm>
#include <limits>

namespace gantry::detail::platform {
namespace {

/// No two allocations of a process have the same number. It is 0 for an address that is in none.
std::uint64_t buffer_id_of(void* address) {
  std::uint64_t id = 0;
  if (address == nullptr || hipPointerGetAttribute(&id, HIP_POINTER_ATTRIBUTE_BUFFER_ID, address) == hipSuccess)
    return id;
  static_cast<void>(hipGetLastError());
  return 0;
}

}  // namespace

hipError_t describe_device(int ordinal, device_capabilities& device) {
  hipDeviceProp_t properties{};
  if (const auto status = hipGetDeviceProperties(&properties, ordinal)) return status;
  if (const auto status = hipDeviceGetStreamPriorityRange(&device.lowest_priority, &device.highest_priority)) {
    return status;
  }

  device.name = properties.name;
  device.architecture = properties.gcnArchName;
  device.architecture = device.architecture.substr(0, device.architecture.find(':'));  // "gfx942:sramecc+:xnack-"
  // HIP has no query for matrix instructions, and these are the targets for which the kernels have them.
  device.has_fast_f64_mma =
      device.architecture == "gfx90a" || device.architecture == "gfx942" || device.architecture == "gfx950";
  if (device.has_fast_f64_mma) device.matrix = matrix_instructions::mfma;
  device.multiprocessors = properties.multiProcessorCount;
  if (const auto status = hipDeviceGetAttribute(&device.chiplets, hipDeviceAttributeNumberOfXccs, ordinal))
    return status;
  device.chiplets = std::max(device.chiplets, 1);
  device.warp_size = properties.warpSize;
  device.memory_bytes = static_cast<std::int64_t>(properties.totalGlobalMem);
  device.l2_bytes = properties.l2CacheSize;
  const double transfers = device.architecture == "gfx942" || device.architecture == "gfx950" ? 4 : 2;  // In a clock.
  device.memory_bytes_per_clock = transfers * properties.memoryClockRate * properties.memoryBusWidth / 8 /
                                  std::max(properties.clockRate, 1) / device.multiprocessors;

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
  device.streams_share_queues = true;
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

bool is_missing_code(hipError_t status) {
  return status == hipErrorNoBinaryForGpu || status == hipErrorInvalidKernelFile;
}

// HIP does not number its contexts. But a reset frees every allocation, so one byte of each device stands witness.
std::uint64_t context_id() {
  struct witness {
    void* address = nullptr;
    std::uint64_t buffer_id = 0, context = 1;
  };
  static auto& mutex = *new std::mutex;
  static auto& witnesses = *new std::map<int, witness>;
  int device = 0;
  static_cast<void>(hipGetDevice(&device));

  const std::scoped_lock lock(mutex);
  witness& own = witnesses[device];
  if (own.address != nullptr && buffer_id_of(own.address) == own.buffer_id) return own.context;
  if (own.address != nullptr) ++own.context;
  const outside_capture allowed;
  if (hipMalloc(&own.address, 1) != hipSuccess) own.address = nullptr;
  own.buffer_id = buffer_id_of(own.address);
  return own.context;
}

// A queue's mask of compute units is fixed, so the runtime never shares the queue of a stream that has a mask.
hipError_t create_stream_with_own_queue(hipStream_t& stream) {
  int device = 0, units = 0;
  if (const auto status = hipGetDevice(&device)) return status;
  if (const auto status = hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, device)) return status;
  return create_stream_on({.count = units}, 0, stream);
}

hipError_t wait_for_value(hipStream_t stream, const stream_value& wanted, bool accepts_more) {
  const unsigned flags = accepts_more ? hipStreamWaitValueGte : hipStreamWaitValueEq;
  if (wanted.bytes == 8) return hipStreamWaitValue64(stream, wanted.address, wanted.value, flags);
  return hipStreamWaitValue32(stream, wanted.address, static_cast<std::uint32_t>(wanted.value), flags);
}

hipError_t write_value(hipStream_t stream, const stream_value& written) {
  if (written.bytes == 8) return hipStreamWriteValue64(stream, written.address, written.value, 0);
  return hipStreamWriteValue32(stream, written.address, static_cast<std::uint32_t>(written.value), 0);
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
