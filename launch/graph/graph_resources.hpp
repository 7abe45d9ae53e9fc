// What a graph owns beside its nodes: modules, and memory whose other owners have gone.
#pragma once

#include <gantry/launch/stream.hpp>

#include <memory>

namespace gantry::detail {

/// If the stream is being captured, by whichever library, its graph shares the resource from now on.
void keep_alive_in_capture(stream_ref stream, std::shared_ptr<const void> resource);

/// A runtime lets go of a graph's resources on a thread that may not free them. This frees those that are waiting.
void free_released_resources() noexcept;

}  // namespace gantry::detail
