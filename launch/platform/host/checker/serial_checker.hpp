// Checks the accesses of something that has no threads: a copy, a fill, or the host.
#pragma once

#include "platform/host/checker/shadow.hpp"
#include "platform/host/checker/timeline.hpp"

namespace gantry::detail::host {

/// Faults the device at the first race. With `is_recorded`, later accesses are checked against these.
void check_serial_access(const window& in, std::uintptr_t address, std::size_t bytes, const access& made, bool is_write,
                         known_past& past, int device, bool is_recorded = true);

void check_host_access(const void* address, std::size_t bytes, bool is_write, access_kind kind, const void* site);

}  // namespace gantry::detail::host
