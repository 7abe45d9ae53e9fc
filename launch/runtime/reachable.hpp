#pragma once

#include <cstdint>

#include "launch/core/message.hpp"
#include "platform/services.hpp"

namespace gantry::detail {

/// Refuses an address that the device would fault on: null, not aligned, or in pageable host memory.
inline void require_reachable(const char* action, const char* field, const void* address, std::size_t alignment = 1) {
  constexpr errc invalid = errc::invalid_argument;
  if (address == nullptr) refuse(invalid, action, ": ", field, " is null; give the address of device memory");
  if (reinterpret_cast<std::uintptr_t>(address) % alignment != 0)
    refuse(invalid, action, ": ", field, " = ", address, " is not aligned to ", alignment, " bytes");
  if (!platform::is_known_memory(address))
    refuse(invalid, action, ": ", field, " = ", address, " is pageable host memory; use a buffer or a pinned_buffer");
}

}  // namespace gantry::detail
