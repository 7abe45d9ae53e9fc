// On AMD, streams share a few hardware queues. A WAIT that spins there holds up every stream in its queue, and so
// perhaps its own SET. While a WAIT is pending, a program that sets a flag therefore runs in a queue of its own.
#pragma once

#include "bindings/backend/planning/program.hpp"

namespace gantry::detail::backend {

/// This works for any program on any device. It runs after the stream's work so far, and before its later work.
void run_past_waits(const program& planned, stream_ref stream, const variant_pack& pack);

}  // namespace gantry::detail::backend
