// Waits and copies that the library makes for the host, and that leave every capture in progress as it is.
#pragma once

#include <gantry/launch/stream.hpp>

namespace gantry::detail {

/// Waits for the work of the current device. Work that has only been captured is not yet the device's.
hipError_t wait_for_device() noexcept;

/// A stream of the current device that is never captured, and that does not take turns with the default stream.
stream_ref side_stream();

}  // namespace gantry::detail
