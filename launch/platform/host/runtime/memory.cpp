// Allocations, pools and registered memory.
#include <gantry/platform/hip/runtime_api.hpp>

#include <cstring>
#include <deque>

#include "platform/host/runtime/address_space.hpp"
#include "platform/host/runtime/controls.hpp"
#include "platform/host/runtime/streams.hpp"

using namespace gantry::detail::host;

/// No pool here keeps memory that has been freed.
struct ihipMemPoolHandle_t {
  std::uint64_t context;  ///< It ends with that one. A device's default pool has 0, and never ends.
  std::atomic<std::uint64_t> release_threshold = 0;
};

namespace {

hipError_t allocate(void** memory, std::size_t bytes, memory_kind kind) {
  if (memory == nullptr) return fail(hipErrorInvalidValue);
  *memory = nullptr;
  if (find_model() == nullptr) return fail(hipErrorNoDevice);
  if (bytes == 0) return hipSuccess;
  *memory = map_memory(bytes, kind);
  if (*memory == nullptr) return fail(hipErrorOutOfMemory);
  std::memset(*memory, poison_byte, bytes);
  return hipSuccess;
}

hipError_t allocate_at_once(void** memory, std::size_t bytes, memory_kind kind) {
  if (const auto injected = injected_failure()) return injected;
  if (const auto status = forbid_during_capture()) return status;
  if (const auto status = fault_status(current_device())) return status;
  return allocate(memory, bytes, kind);
}

/// Any of the devices may be using the memory.
hipError_t wait_for_users() {
  for (int device = 0; device < device_count; ++device) {
    if (drain(device) == hipErrorStreamCaptureUnsupported) return hipErrorStreamCaptureUnsupported;
  }
  return hipSuccess;
}

bool is_live(hipMemPool_t pool) {
  return pool != nullptr && (pool->context == 0 || pool->context == current_context());
}

hipError_t require_managed(const void* memory, std::size_t bytes, int device) {
  if (device < hipCpuDeviceId || device >= device_count) return fail(hipErrorInvalidDevice);
  const auto region = look_up(memory).region;
  const bool is_managed = region && (region->kind == memory_kind::managed || region->kind == memory_kind::variable);
  return is_managed && region->holds(memory, bytes) ? hipSuccess : fail(hipErrorInvalidValue);
}

}  // namespace

bool gantry::detail::host::release_allocation(void* memory) {
  return unmap_memory(memory, memory_kind::device) || unmap_memory(memory, memory_kind::pinned) ||
         unmap_memory(memory, memory_kind::managed);
}

hipError_t hipMalloc(void** memory, std::size_t bytes) { return allocate_at_once(memory, bytes, memory_kind::device); }

hipError_t hipHostMalloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return allocate_at_once(memory, bytes, memory_kind::pinned);
}

hipError_t hipMallocManaged(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return allocate_at_once(memory, bytes, memory_kind::managed);
}

hipError_t hipMallocPitch(void** memory, std::size_t* pitch, std::size_t width, std::size_t height) {
  if (pitch == nullptr) return fail(hipErrorInvalidValue);
  *pitch = (width + 255) / 256 * 256;
  std::size_t bytes = 0;
  if (*pitch < width || __builtin_mul_overflow(*pitch, height, &bytes)) return fail(hipErrorOutOfMemory);
  return hipMalloc(memory, bytes);
}

hipError_t hipMalloc3D(hipPitchedPtr* memory, hipExtent extent) {
  *memory = make_hipPitchedPtr(nullptr, 0, extent.width, extent.height);
  std::size_t rows = 0;
  if (__builtin_mul_overflow(extent.height, extent.depth, &rows)) return fail(hipErrorOutOfMemory);
  return hipMallocPitch(&memory->ptr, &memory->pitch, extent.width, rows);
}

hipError_t hipFree(void* memory) {
  if (memory == nullptr) return hipSuccess;
  if (const auto status = wait_for_users()) return status;
  return release_allocation(memory) ? injected_failure() : fail(hipErrorInvalidValue);
}

hipError_t hipHostFree(void* memory) { return hipFree(memory); }

hipError_t hipHostRegister(void* memory, std::size_t bytes, unsigned /*flags*/) {
  if (memory == nullptr || bytes == 0) return fail(hipErrorInvalidValue);
  const bool is_new = adopt_memory(memory, bytes, memory_kind::registered);
  return is_new || model().rules == vendor::amd ? hipSuccess : fail(hipErrorHostMemoryAlreadyRegistered);
}

hipError_t hipHostUnregister(void* memory) {
  if (const auto status = wait_for_users()) return status;
  return unmap_memory(memory, memory_kind::registered) ? hipSuccess : fail(hipErrorHostMemoryNotRegistered);
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* address) {
  *attributes = {};
  const auto region = look_up(address).region;
  if (!region || !region->holds(address, 1)) return hipSuccess;
  const bool is_managed = region->kind == memory_kind::managed;
  const bool is_on_host = region->kind == memory_kind::pinned || region->kind == memory_kind::registered;
  attributes->type = is_managed ? hipMemoryTypeManaged : is_on_host ? hipMemoryTypeHost : hipMemoryTypeDevice;
  attributes->device = region->device;
  attributes->devicePointer = const_cast<void*>(address);
  attributes->hostPointer = is_managed || is_on_host ? attributes->devicePointer : nullptr;
  return hipSuccess;
}

hipError_t hipHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  hipPointerAttribute_t attributes;
  if (const auto status = hipPointerGetAttributes(&attributes, on_host)) return status;
  *on_device = attributes.hostPointer;
  return *on_device != nullptr && flags == 0 ? hipSuccess : fail(hipErrorInvalidValue);
}

hipError_t hipMemGetInfo(std::size_t* free, std::size_t* total) {
  if (find_model() == nullptr) return fail(hipErrorNoDevice);
  const auto capacity = static_cast<std::size_t>(model().capabilities.memory_bytes);
  if (total != nullptr) *total = capacity;
  if (free != nullptr) *free = capacity - live_bytes();
  return hipSuccess;
}

// The CPU and the devices have one memory, so these two hints have nothing to move.
hipError_t hipMemPrefetchAsync(const void* memory, std::size_t bytes, int device, hipStream_t stream) {
  if (const auto status = require_managed(memory, bytes, device)) return status;
  return submit(stream, milestone{});
}

hipError_t hipMemAdvise(const void* memory, std::size_t bytes, hipMemoryAdvise /*advice*/, int device) {
  return require_managed(memory, bytes, device);
}

hipError_t hipMallocAsync(void** memory, std::size_t bytes, hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;
  if (const auto status = allocate(memory, bytes, memory_kind::device)) return status;
  if (const auto recording = capture_on(stream); recording && *memory != nullptr) {
    const stream_table lock;
    recording->recorded.allocations.emplace_back(*memory, release_allocation);  // It lives as long as the graph.
  }
  return hipSuccess;
}

hipError_t hipFreeAsync(void* memory, hipStream_t stream) {
  if (memory == nullptr || capture_on(stream)) return hipSuccess;
  const auto region = look_up(memory).region;
  if (!region || region->begin != memory || region->kind != memory_kind::device) return fail(hipErrorInvalidValue);
  return submit(stream, free_bytes{memory, region->bytes});
}

hipError_t hipMemPoolCreate(hipMemPool_t* pool, const hipMemPoolProps* /*properties*/) {
  if (const auto injected = injected_failure()) return injected;
  if (const auto status = forbid_during_capture()) return status;
  static auto& pools = *new std::deque<ihipMemPoolHandle_t>;
  const stream_table lock;
  *pool = &pools.emplace_back(current_context());
  return hipSuccess;
}

hipError_t hipMemPoolDestroy(hipMemPool_t pool) {
  if (!is_live(pool) || pool->context == 0) return fail(hipErrorInvalidValue);
  pool->context = UINT64_MAX;
  return hipSuccess;
}

hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t* pool, int device) {
  static std::array<ihipMemPoolHandle_t, device_count> defaults{};
  if (const auto status = require_device(device)) return status;
  *pool = &defaults.at(device);
  return hipSuccess;
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr /*attribute*/, void* value) {
  if (const auto injected = injected_failure()) return injected;
  if (!is_live(pool) || value == nullptr) return fail(hipErrorInvalidValue);
  pool->release_threshold = *static_cast<std::uint64_t*>(value);
  return hipSuccess;
}

hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr /*attribute*/, void* value) {
  if (!is_live(pool) || value == nullptr) return fail(hipErrorInvalidValue);
  *static_cast<std::uint64_t*>(value) = pool->release_threshold;
  return hipSuccess;
}

hipError_t hipMemPoolTrimTo(hipMemPool_t pool, std::size_t /*kept_bytes*/) {
  return is_live(pool) ? hipSuccess : fail(hipErrorInvalidValue);
}

hipError_t hipMallocFromPoolAsync(void** memory, std::size_t bytes, hipMemPool_t pool, hipStream_t stream) {
  return is_live(pool) ? hipMallocAsync(memory, bytes, stream) : fail(hipErrorInvalidValue);
}
