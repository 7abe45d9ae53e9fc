// Grid, cluster and shared-memory intrinsics on the host platform.
#pragma once

#include <gantry/platform/hip.hpp>

namespace gantry::detail::platform {

[[noreturn]] void trap();

inline int warp_size() { return warpSize; }

int multiprocessor_id();

inline void* dynamic_shared_memory() { return host::shared_memory_base(); }

inline void block_sync(GANTRY_CALLER) { __syncthreads(line); }
void grid_sync();

dim3 cluster_extent();
unsigned cluster_size();
unsigned cluster_rank();

// The two halves of a cluster barrier become one full barrier, at the wait.
inline void cluster_arrive() {}
inline void cluster_arrive_relaxed() {}
void cluster_wait();

void* cluster_map(const void* shared, unsigned rank);

// Here a kernel starts only after the previous one has ended, so the wait is for the checker alone.
void wait_for_previous_launch();
inline void allow_next_launch() {}

void allow_unwritten_shared_memory();

}  // namespace gantry::detail::platform
