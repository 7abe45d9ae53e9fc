// Grid, cluster and shared-memory intrinsics on NVIDIA. Before sm_90 every block is a cluster of one.
#pragma once

#include <cooperative_groups.h>

#include <gantry/platform/hip.hpp>

namespace gantry::detail::platform {

__device__ __forceinline__ void trap() { __trap(); }

__device__ constexpr int warp_size() { return 32; }

__device__ __forceinline__ void* dynamic_shared_memory() {
  extern __shared__ __align__(128) unsigned char gantry_dynamic_shared[];
  return gantry_dynamic_shared;
}

__device__ __forceinline__ void grid_sync() { cooperative_groups::this_grid().sync(); }

#if __CUDA_ARCH__ >= 900

__device__ __forceinline__ dim3 cluster_extent() { return __clusterDim(); }
__device__ __forceinline__ unsigned cluster_size() { return __clusterSizeInBlocks(); }
__device__ __forceinline__ unsigned cluster_rank() { return __clusterRelativeBlockRank(); }
__device__ __forceinline__ void cluster_arrive() { __cluster_barrier_arrive(); }
__device__ __forceinline__ void cluster_arrive_relaxed() { __cluster_barrier_arrive_relaxed(); }
__device__ __forceinline__ void cluster_wait() { __cluster_barrier_wait(); }

__device__ __forceinline__ void* cluster_map(const void* shared, unsigned rank) {
  return __cluster_map_shared_rank(shared, rank);
}

__device__ __forceinline__ void wait_for_previous_launch() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
__device__ __forceinline__ void allow_next_launch() { asm volatile("griddepcontrol.launch_dependents;"); }

#else

__device__ __forceinline__ dim3 cluster_extent() { return {1, 1, 1}; }
__device__ __forceinline__ unsigned cluster_size() { return 1; }
__device__ __forceinline__ unsigned cluster_rank() { return 0; }
__device__ __forceinline__ void cluster_arrive() {}
__device__ __forceinline__ void cluster_arrive_relaxed() {}
__device__ __forceinline__ void cluster_wait() { __syncthreads(); }

__device__ __forceinline__ void* cluster_map(const void* shared, unsigned rank) {
  if (rank != 0) trap();
  return const_cast<void*>(shared);
}

// Here a kernel starts only after the previous one has ended.
__device__ __forceinline__ void wait_for_previous_launch() {}
__device__ __forceinline__ void allow_next_launch() {}

#endif

}  // namespace gantry::detail::platform
