#pragma once

#include <gantry/launch/stream.hpp>

namespace gantry::detail {

/// Throws the oldest exception that a callback on the stream's device has thrown, and that nobody has been given yet.
void rethrow_from_host_callbacks(stream_ref stream);

}  // namespace gantry::detail
