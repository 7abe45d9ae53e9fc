#include "platform/services.hpp"

#include <nvtx3/nvToolsExt.h>

#include <array>
#include <atomic>
#include <fstream>
#include <limits>

#include "platform/cuda/driver.hpp"
#include "platform/cuda/helper_kernels.hpp"

namespace gantry::detail::platform {

namespace {

/// A stream's own operations take only memory from cudaMalloc, and pinned memory. They refuse that of a pool.
bool suits_stream_operations(const void* address) {
  std::array attributes{CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                        CU_POINTER_ATTRIBUTE_IS_MANAGED};
  unsigned is_from_malloc = 0, type = 0, is_managed = 0;
  std::array<void*, 3> answers{&is_from_malloc, &type, &is_managed};
  return GANTRY_DRIVER_CALL(cuPointerGetAttributes, 3u, attributes.data(), answers.data(),
                            reinterpret_cast<CUdeviceptr>(address)) == cudaSuccess &&
         is_managed == 0 && (is_from_malloc != 0 || type == CU_MEMORYTYPE_HOST);
}

hipError_t use_value_in_kernel(hipStream_t stream, stream_value used, value_action action) {
  helper_kernels helpers{};
  if (const auto status = find_helper_kernels(helpers)) return status;
  auto bytes = static_cast<unsigned>(used.bytes);
  void* arguments[] = {static_cast<void*>(&used.address), &used.value, &bytes, &action};
  const cudaLaunchConfig_t launch{.gridDim = 1, .blockDim = 1, .stream = stream};
  return cudaLaunchKernelExC(&launch, helpers.use_value, arguments);
}

}  // namespace

hipError_t describe_device(int ordinal, device_capabilities& device) {
  cudaDeviceProp properties{};
  if (const auto status = cudaGetDeviceProperties(&properties, ordinal)) return status;
  if (const auto status = cudaDeviceGetStreamPriorityRange(&device.lowest_priority, &device.highest_priority)) {
    return status;
  }
  if (const auto status = cudaDeviceGetAttribute(&device.mem_sync_domains, cudaDevAttrMemSyncDomainCount, ordinal)) {
    return status;
  }
  int clock = 0, memory_clock = 0;
  if (const auto status = cudaDeviceGetAttribute(&clock, cudaDevAttrClockRate, ordinal)) return status;
  if (const auto status = cudaDeviceGetAttribute(&memory_clock, cudaDevAttrMemoryClockRate, ordinal)) return status;

  device.name = properties.name;
  device.architecture = "sm_" + std::to_string(properties.major * 10 + properties.minor);
  device.multiprocessors = properties.multiProcessorCount;
  device.warp_size = properties.warpSize;
  device.memory_bytes = static_cast<std::int64_t>(properties.totalGlobalMem);
  device.l2_bytes = properties.l2CacheSize;
  device.memory_bytes_per_clock = 2.0 * memory_clock * properties.memoryBusWidth / 8 / clock / device.multiprocessors;

  device.max_threads_per_block = properties.maxThreadsPerBlock;
  device.max_block = {properties.maxThreadsDim[0], properties.maxThreadsDim[1], properties.maxThreadsDim[2]};
  device.max_grid = {properties.maxGridSize[0], properties.maxGridSize[1], properties.maxGridSize[2]};
  device.max_threads_per_dimension = std::numeric_limits<std::int64_t>::max();
  device.default_shared_bytes = static_cast<std::int64_t>(properties.sharedMemPerBlock);
  device.max_shared_bytes = static_cast<std::int64_t>(properties.sharedMemPerBlockOptin);

  // No query gives a device's largest cluster without a kernel. Sizes past the portable one are checked per kernel.
  const bool is_datacenter_part = properties.major == 9 || properties.major == 10;
  if (properties.clusterLaunch != 0) device.max_cluster_size = is_datacenter_part ? 16 : portable_cluster_size;
  device.has_cooperative_launch = properties.cooperativeLaunch != 0;
  device.capture_keeps_attributes = true;
  device.has_conditional_nodes = true;
  device.captures_stream_values = true;

  if (properties.major >= 8) device.matrix = matrix_instructions::mma_sync;
  device.has_fast_f64_mma = (properties.major == 8 && properties.minor == 0) || properties.major == 9;

  device.has_launch_priority = properties.streamPrioritiesSupported != 0;
  device.has_cluster_scheduling = device.has_clusters();
  device.has_dependent_launch = properties.major >= 9;
  device.has_completion_event = true;
  device.has_preferred_cluster = properties.major == 10;
  device.has_shared_carveout = true;
  device.has_sync_policy = true;
  device.max_window_bytes = properties.accessPolicyMaxWindowSize;
  device.max_persisting_l2_bytes = properties.persistingL2CacheMaxSize;
  return cudaSuccess;
}

hipError_t describe_kernel(const void* kernel, const kernel_signature* /*signature*/, kernel_limits& limits) {
  cudaFuncAttributes attributes{};
  if (const auto status = cudaFuncGetAttributes(&attributes, kernel)) return status;
  limits.max_threads_per_block = attributes.maxThreadsPerBlock;
  limits.static_shared_bytes = static_cast<std::int64_t>(attributes.sharedSizeBytes);
  limits.cuda_architecture = attributes.ptxVersion;
  if (attributes.requiredClusterWidth > 0) {
    limits.cluster =
        dim3(attributes.requiredClusterWidth, attributes.requiredClusterHeight, attributes.requiredClusterDepth);
  }
  return cudaSuccess;
}

std::string kernel_symbol(const void* kernel) {
  const char* name = nullptr;
  if (cudaFuncGetName(&name, kernel) == cudaSuccess) return name;
  static_cast<void>(cudaGetLastError());
  return {};
}

hipError_t device_of(hipStream_t stream, int& ordinal) {
  static const auto context_of = driver_function<CUresult(CUstream, CUcontext*)>("cuStreamGetCtx", 9020);
  static const auto device_of_context = driver_function<CUresult(CUdevice*, CUcontext)>("cuCtxGetDevice", 13000);
  if (context_of == nullptr || device_of_context == nullptr) return cudaErrorInsufficientDriver;

  CUcontext context = nullptr;
  const bool found =
      context_of(stream, &context) == CUDA_SUCCESS && device_of_context(&ordinal, context) == CUDA_SUCCESS;
  return found ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

bool is_known_memory(const void* address) {
  // The query costs a tenth of a launch, so recent device addresses are remembered. One that has been freed since
  // then passes, which is harmless: a window reads nothing.
  static std::array<std::atomic<const void*>, 61> recent{};
  std::atomic<const void*>& slot = recent[reinterpret_cast<std::uintptr_t>(address) % recent.size()];
  if (slot.load(std::memory_order_relaxed) == address) return true;

  cudaPointerAttributes attributes{};
  // A failed query says nothing about the address: leave it to the launch to report what is wrong.
  if (cudaPointerGetAttributes(&attributes, address) != cudaSuccess) return true;
  if (attributes.type == cudaMemoryTypeDevice) slot.store(address, std::memory_order_relaxed);
  return attributes.type != cudaMemoryTypeUnregistered;
}

bool is_device_fault(hipError_t status) {
  switch (status) {
    case cudaErrorAssert:
    case cudaErrorContained:
    case cudaErrorECCUncorrectable:
    case cudaErrorExternalDevice:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
    case cudaErrorMpsClientTerminated:

    case cudaErrorTensorMemoryLeak: return true;
    default: return false;
  }
}

bool is_missing_code(hipError_t status) { return status == cudaErrorNoKernelImageForDevice; }

std::uint64_t context_id() {
  static const auto id_of = driver_function<CUresult(CUcontext, unsigned long long*)>("cuCtxGetId", 12000);
  unsigned long long id = 0;
  if (int device = 0; id_of != nullptr && id_of(nullptr, &id) != CUDA_SUCCESS) {
    // A new thread has no context, and a reset leaves a dead one. Selecting the device mends both.
    if (cudaGetDevice(&device) == cudaSuccess && cudaSetDevice(device) == cudaSuccess) id_of(nullptr, &id);
  }
  return id + 1;
}

hipError_t create_stream_with_own_queue(hipStream_t& /*stream*/) { return cudaErrorNotSupported; }

hipError_t wait_for_value(hipStream_t stream, const stream_value& wanted, bool accepts_more) {
  if (!suits_stream_operations(wanted.address))
    return use_value_in_kernel(stream, wanted,
                               accepts_more ? value_action::wait_for_at_least : value_action::wait_for_equal);
  const auto address = reinterpret_cast<CUdeviceptr>(wanted.address);
  const unsigned flags = accepts_more ? CU_STREAM_WAIT_VALUE_GEQ : CU_STREAM_WAIT_VALUE_EQ;
  if (wanted.bytes == 8) return GANTRY_DRIVER_CALL(cuStreamWaitValue64, stream, address, wanted.value, flags);
  return GANTRY_DRIVER_CALL(cuStreamWaitValue32, stream, address, static_cast<cuuint32_t>(wanted.value), flags);
}

hipError_t write_value(hipStream_t stream, const stream_value& written) {
  if (!suits_stream_operations(written.address)) return use_value_in_kernel(stream, written, value_action::write);
  const auto address = reinterpret_cast<CUdeviceptr>(written.address);
  if (written.bytes == 8) return GANTRY_DRIVER_CALL(cuStreamWriteValue64, stream, address, written.value, 0u);
  return GANTRY_DRIVER_CALL(cuStreamWriteValue32, stream, address, static_cast<cuuint32_t>(written.value), 0u);
}

void push_range(const char* name) { nvtxRangePushA(name); }

void pop_range() { nvtxRangePop(); }

std::string describe_driver() {
  std::string driver = "unknown";
  std::ifstream about("/proc/driver/nvidia/version");  // CUDA itself tells only which API the driver offers.
  for (std::string word; about >> word;) {
    if (word.find('.') == std::string::npos || word.find_first_not_of("0123456789.") != std::string::npos) continue;
    driver = word;
    break;
  }
  return driver + ", CUDA " + std::to_string(CUDART_VERSION / 1000) + "." + std::to_string(CUDART_VERSION / 10 % 100);
}

const char* missing_device_advice() {
  return "check that nvidia-smi lists a GPU with driver 580 or later, and that CUDA_VISIBLE_DEVICES does not hide it";
}

}  // namespace gantry::detail::platform
