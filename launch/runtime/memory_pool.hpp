// Device memory that is allocated and freed in a stream's order. Neither call waits, or spoils another stream's
// capture.
#pragma once

#include <gantry/launch/error.hpp>
#include <gantry/launch/stream.hpp>

#include <algorithm>
#include <map>
#include <mutex>

#include "launch/core/per_context.hpp"

namespace gantry::detail {

inline constexpr std::uint64_t usually_kept_bytes = std::uint64_t{256} << 20;

/// The runtime's default pool gives its memory back at every wait, and the next allocation then maps it anew.
inline hipMemPool_t pool_of(int device) {
  const scoped_device on_device(device);
  return once_per_context([&] {
    hipMemPool_t pool = nullptr;
    hipMemPoolProps properties{};
    properties.allocType = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    properties.location.id = device;
    check(hipMemPoolCreate(&pool, &properties), "creating a memory pool");
    std::uint64_t kept_bytes = usually_kept_bytes;
    check(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &kept_bytes), "sizing a memory pool");
    return pool;
  });
}

/// Has the pool keep room for an allocation of that size, which will be asked for again and again.
inline void keep_in_pool(stream_ref stream, std::size_t bytes) {
  if (bytes <= usually_kept_bytes / 2 || stream.is_capturing()) return;
  static std::mutex mutex;
  static std::map<int, std::uint64_t> largest;  // By device.
  const std::scoped_lock lock(mutex);
  std::uint64_t& kept_bytes = largest[stream.device()];
  kept_bytes = std::max<std::uint64_t>(kept_bytes, bytes + usually_kept_bytes / 2);
  const outside_capture allowed;
  check(hipMemPoolSetAttribute(pool_of(stream.device()), hipMemPoolAttrReleaseThreshold, &kept_bytes),
        "sizing a memory pool");
}

/// A graph owns what is allocated during its capture, whatever the pool.
inline hipError_t allocate_from_pool(stream_ref stream, void*& memory, std::size_t bytes) {
  const outside_capture allowed;
  return stream.is_capturing() ? hipMallocAsync(&memory, bytes, stream.get())
                               : hipMallocFromPoolAsync(&memory, bytes, pool_of(stream.device()), stream.get());
}

inline void free_in_order(stream_ref stream, void* memory) noexcept {
  const outside_capture allowed;
  static_cast<void>(hipFreeAsync(memory, stream.get()));
}

}  // namespace gantry::detail
