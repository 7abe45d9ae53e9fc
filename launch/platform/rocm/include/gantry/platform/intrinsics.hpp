// Grid, cluster and shared-memory intrinsics on AMD.
#pragma once

#include <gantry/platform/hip.hpp>

#include <hip/hip_cooperative_groups.h>

namespace gantry::detail::platform {

__device__ __forceinline__ void trap() { __builtin_trap(); }

__device__ __forceinline__ int warp_size() { return static_cast<int>(__builtin_amdgcn_wavefrontsize()); }

__device__ __forceinline__ int multiprocessor_id() { return static_cast<int>(__smid()); }

__device__ __forceinline__ void* dynamic_shared_memory() {
  extern __shared__ __attribute__((aligned(128))) unsigned char gantry_dynamic_shared[];
  return gantry_dynamic_shared;
}

/// Clang 22 drops the wait of a barrier at the head of a loop when the write to LDS comes round the back edge, and the
/// other waves may then read what was there before. A wait in assembly cannot be dropped.
__device__ __forceinline__ void wait_for_shared_accesses() {
#if defined(__GFX12__)
  asm volatile("s_wait_dscnt 0" ::: "memory");
#else
  asm volatile("s_waitcnt lgkmcnt(0)" ::: "memory");
#endif
}

__device__ __forceinline__ void block_sync() {
  wait_for_shared_accesses();
  __syncthreads();
}

__device__ __forceinline__ void grid_sync() {
  wait_for_shared_accesses();
  cooperative_groups::this_grid().sync();
}

// These see every block as a cluster of one, which is true up to gfx1201. gfx1250 has real clusters and no
// intrinsics here, so on it they trap rather than let a block mistake its share of the work for all of it.
__device__ __forceinline__ void require_cluster_of_one() {
#if defined(__gfx1250__) || defined(__gfx1251__)
  trap();
#endif
}

__device__ __forceinline__ dim3 cluster_extent() {
  require_cluster_of_one();
  return {1, 1, 1};
}

__device__ __forceinline__ unsigned cluster_size() { return cluster_extent().x; }
__device__ __forceinline__ unsigned cluster_rank() { return cluster_size() - 1; }
__device__ __forceinline__ void cluster_arrive() {}
__device__ __forceinline__ void cluster_arrive_relaxed() {}

__device__ __forceinline__ void cluster_wait() {
  require_cluster_of_one();
  block_sync();
}

__device__ __forceinline__ void* cluster_map(const void* shared, unsigned rank) {
  if (rank != cluster_rank()) trap();
  return const_cast<void*>(shared);
}

// Here a kernel starts only after the previous one has ended.
__device__ __forceinline__ void wait_for_previous_launch() {}
__device__ __forceinline__ void allow_next_launch() {}

__device__ __forceinline__ void allow_unwritten_shared_memory() {}

}  // namespace gantry::detail::platform
