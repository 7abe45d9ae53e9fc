// Device memory that is allocated and freed in a stream's order. Neither call waits, or spoils another stream's
// capture.
#pragma once

#include <gantry/launch/error.hpp>
#include <gantry/launch/stream.hpp>

#include "launch/core/per_context.hpp"

namespace gantry::detail {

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
    std::uint64_t kept_bytes = std::uint64_t{256} << 20;
    check(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &kept_bytes), "sizing a memory pool");
    return pool;
  });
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
