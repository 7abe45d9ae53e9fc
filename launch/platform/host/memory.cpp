#include <cstdlib>
#include <cstring>
#include <deque>

#include "platform/host/controls.hpp"
#include "platform/host/streams.hpp"

using namespace gantry::detail::host;

struct ihipMemPoolHandle_t {
  std::uint64_t context;  ///< It ends with that one.
};

namespace {

struct allocation_table {
  std::mutex mutex;
  std::map<const std::byte*, std::size_t, std::greater<>> sizes;  // Descending: lower_bound finds an address's block.
  std::size_t total = 0;
  std::deque<ihipMemPoolHandle_t> pools;
};

allocation_table& allocations() {
  static auto& instance = *new allocation_table;
  return instance;
}

hipError_t allocate(void** memory, std::size_t bytes) {
  *memory = nullptr;
  if (find_model() == nullptr) return fail(hipErrorNoDevice);
  if (bytes == 0) return hipSuccess;
  allocation_table& table = allocations();
  {
    const std::scoped_lock lock(table.mutex);
    const auto room = static_cast<std::size_t>(model().capabilities.memory_bytes) - table.total;
    // Not rounded up, so that AddressSanitizer sees the first byte past the end.
    if (bytes > room || posix_memalign(memory, 256, bytes) != 0) return fail(hipErrorOutOfMemory);
    table.sizes.emplace(static_cast<std::byte*>(*memory), bytes);
    table.total += bytes;
  }
  std::memset(*memory, poison_byte, bytes);
  return hipSuccess;
}

hipError_t release(void* memory) {
  allocation_table& table = allocations();
  const std::scoped_lock lock(table.mutex);
  const auto entry = table.sizes.extract(static_cast<std::byte*>(memory));
  if (!entry) return fail(hipErrorInvalidValue);
  table.total -= entry.mapped();
  std::free(memory);
  return hipSuccess;
}

void release_quietly(void* memory) { static_cast<void>(release(memory)); }

std::shared_ptr<capture> capture_on(hipStream_t stream) {
  stream_table table;
  const ihipStream_t* own = table.find(stream);
  return own != nullptr ? own->capturing.in : nullptr;
}

}  // namespace

std::size_t gantry::detail::host::live_bytes() {
  const std::scoped_lock lock(allocations().mutex);
  return allocations().total;
}

bool gantry::detail::platform::is_known_memory(const void* address) {
  allocation_table& table = allocations();
  const std::scoped_lock lock(table.mutex);
  const auto* byte = static_cast<const std::byte*>(address);
  const auto block = table.sizes.lower_bound(byte);
  return block != table.sizes.end() && std::less<>()(byte, block->first + block->second);
}

hipError_t hipMalloc(void** memory, std::size_t bytes) {
  if (const auto injected = injected_failure()) return injected;
  if (const auto status = forbid_during_capture()) return status;
  if (const auto status = fault_status(current_device())) return status;
  return allocate(memory, bytes);
}

hipError_t hipFree(void* memory) {
  if (memory == nullptr) return hipSuccess;
  for (int device = 0; device < device_count; ++device) {  // Any of them may be using it.
    if (drain(device) == hipErrorStreamCaptureUnsupported) return hipErrorStreamCaptureUnsupported;
  }
  if (const auto status = release(memory)) return status;
  return injected_failure();
}

hipError_t hipHostMalloc(void** memory, std::size_t bytes) { return hipMalloc(memory, bytes); }

hipError_t hipHostFree(void* memory) { return hipFree(memory); }

hipError_t hipMallocManaged(void** memory, std::size_t bytes) { return hipMalloc(memory, bytes); }

hipError_t hipMemcpy(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind) {
  if (const auto status = forbid_during_capture()) return status;
  if (const auto status = hipMemcpyAsync(to, from, bytes, kind)) return status;
  return hipStreamSynchronize(nullptr);
}

hipError_t hipMemcpyAsync(void* to, const void* from, std::size_t bytes, hipMemcpyKind /*kind*/, hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;
  using gantry::detail::platform::is_known_memory;
  if (bytes == 0) return hipSuccess;
  if (to == nullptr || from == nullptr) return fail(hipErrorInvalidValue);
  if (const auto status = submit(stream, copy_bytes{to, from, bytes})) return status;
  // A GPU's runtime is done with pageable memory by the time it returns.
  const bool is_pageable = !is_known_memory(to) || !is_known_memory(from);
  return is_pageable && !capture_on(stream) ? synchronize(stream) : hipSuccess;
}

hipError_t hipMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                            std::size_t height, hipMemcpyKind kind, hipStream_t stream) {
  if (width > to_pitch || width > from_pitch) return fail(hipErrorInvalidValue);
  for (std::size_t row = 0; row < height; ++row) {
    const auto status = hipMemcpyAsync(static_cast<std::byte*>(to) + row * to_pitch,
                                       static_cast<const std::byte*>(from) + row * from_pitch, width, kind, stream);
    if (status != hipSuccess) return status;
  }
  return hipSuccess;
}

hipError_t hipMemset(void* to, int byte, std::size_t bytes) { return hipMemsetAsync(to, byte, bytes); }

hipError_t hipMemsetAsync(void* to, int byte, std::size_t bytes, hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;
  if (bytes == 0) return hipSuccess;
  return to != nullptr ? submit(stream, fill_bytes{to, byte, bytes}) : fail(hipErrorInvalidValue);
}

hipError_t hipMallocAsync(void** memory, std::size_t bytes, hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;
  if (const auto status = allocate(memory, bytes)) return status;
  if (const auto recording = capture_on(stream); recording && *memory != nullptr) {
    const stream_table lock;
    recording->recorded.allocations.emplace_back(*memory, release_quietly);  // It lives as long as the graph.
  }
  return hipSuccess;
}

hipError_t hipFreeAsync(void* memory, hipStream_t stream) {
  return memory == nullptr || capture_on(stream) ? hipSuccess : submit(stream, host_call{release_quietly, memory});
}

hipError_t hipMemPoolCreate(hipMemPool_t* pool, const hipMemPoolProps* /*properties*/) {
  if (const auto injected = injected_failure()) return injected;
  if (const auto status = forbid_during_capture()) return status;
  const std::scoped_lock lock(allocations().mutex);
  *pool = &allocations().pools.emplace_back(ihipMemPoolHandle_t{current_context()});
  return hipSuccess;
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr /*attribute*/, void* /*value*/) {
  if (const auto injected = injected_failure()) return injected;
  return pool != nullptr ? hipSuccess : fail(hipErrorInvalidValue);
}

hipError_t hipMallocFromPoolAsync(void** memory, std::size_t bytes, hipMemPool_t pool, hipStream_t stream) {
  if (pool == nullptr || pool->context != current_context()) return fail(hipErrorInvalidValue);
  return hipMallocAsync(memory, bytes, stream);
}
