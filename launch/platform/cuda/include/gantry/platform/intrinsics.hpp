// Grid, cluster and shared-memory intrinsics on NVIDIA. Before sm_90 every block is a cluster of one.
#pragma once

#include <gantry/platform/hip.hpp>

namespace gantry::detail::platform {

__device__ __forceinline__ void trap() { __trap(); }

__device__ constexpr int warp_size() { return 32; }

__device__ __forceinline__ int multiprocessor_id() {
  int id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}

__device__ __forceinline__ void* dynamic_shared_memory() {
  extern __shared__ __align__(128) unsigned char gantry_dynamic_shared[];
  return gantry_dynamic_shared;
}

__device__ __forceinline__ void block_sync() { __syncthreads(); }

/// The word that the driver keeps for the barrier of a cooperative launch. Any other launch has none, and traps.
__device__ __forceinline__ unsigned* grid_barrier() {
  unsigned high, low;
  asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
  if (high == 0 && low == 0) trap();
  return reinterpret_cast<unsigned*>(static_cast<unsigned long long>(high) << 32 | low) + 1;
}

/// The blocks' shares add up to 2^31, so the last to arrive flips the top bit and leaves the others as they were.
/// Cooperative groups count the same way on the same word, and a kernel may use both. Their header is left out because
/// it takes nvcc longer than all the rest of ours.
__device__ __forceinline__ void grid_sync() {
  constexpr unsigned phase = 1u << 31;
  __syncthreads();
  if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) {
    unsigned* const barrier = grid_barrier();
    const unsigned others = gridDim.x * gridDim.y * gridDim.z - 1;
    const unsigned share = (blockIdx.x | blockIdx.y | blockIdx.z) == 0 ? phase - others : 1;
    unsigned before;
    asm volatile("atom.acq_rel.gpu.add.u32 %0, [%1], %2;" : "=r"(before) : "l"(barrier), "r"(share) : "memory");
    for (unsigned now = before + share; (now & phase) == (before & phase);) {
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(barrier) : "memory");
    }
  }
  __syncthreads();
}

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

__device__ __forceinline__ void allow_unwritten_shared_memory() {}

}  // namespace gantry::detail::platform
