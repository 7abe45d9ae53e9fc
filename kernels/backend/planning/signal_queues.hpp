// On AMD, streams take turns in a few hardware queues. A WAIT that spins there holds up every stream that shares its
// queue, and so perhaps its own SET. While one is pending, a program that sets a flag runs in a queue of its own.
#pragma once

#include "kernels/backend/planning/program.hpp"

namespace gantry::detail::backend {

/// For any program on any device. It runs after the stream's work so far, and before its later work.
void run_past_waits(const program& planned, stream_ref stream, const variant_pack& pack);

}  // namespace gantry::detail::backend
