/// \file
/// What a kernel can ask about its launch. Ranks count x fastest, then y, then z.
#pragma once

#include <gantry/platform/hip.hpp>

#if GANTRY_COMPILES_KERNELS

#include <gantry/platform/intrinsics.hpp>

#include <cstdint>

// NOLINTBEGIN(readability-convert-member-functions-to-static): they read as properties of the group
namespace gantry {

class grid_group {
 public:
  [[nodiscard]] __device__ std::int64_t block_count() const { return std::int64_t{gridDim.x} * gridDim.y * gridDim.z; }

  [[nodiscard]] __device__ std::int64_t block_rank() const {
    return (std::int64_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }

  [[nodiscard]] __device__ std::int64_t thread_count() const { return block_count() * threads_per_block(); }

  [[nodiscard]] __device__ std::int64_t thread_rank() const {
    return block_rank() * threads_per_block() + ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x);
  }

  /// A barrier for every thread of the grid, after which their writes are visible. It needs `cooperative()`.
  __device__ void sync() const { detail::platform::grid_sync(); }

 private:
  __device__ static unsigned threads_per_block() { return blockDim.x * blockDim.y * blockDim.z; }
};

/// Without `cluster(...)`, and on a device that has none, each block is a cluster of one.
class cluster_group {
 public:
  [[nodiscard]] __device__ dim3 extent() const { return detail::platform::cluster_extent(); }
  [[nodiscard]] __device__ int block_count() const { return static_cast<int>(detail::platform::cluster_size()); }
  [[nodiscard]] __device__ int block_rank() const { return static_cast<int>(detail::platform::cluster_rank()); }

  /// A barrier for every thread of the cluster, after which their writes are visible.
  __device__ void sync() const {
    detail::platform::cluster_arrive();
    detail::platform::cluster_wait();
  }

  /// The same shared variable in another block. That block must have started and not yet returned, so sync() before
  /// the first such access and after the last.
  template <class T>
  [[nodiscard]] __device__ T* map(T* shared, int block_rank) const {
    return static_cast<T*>(detail::platform::cluster_map(shared, static_cast<unsigned>(block_rank)));
  }
};

__device__ inline grid_group this_grid() { return {}; }

__device__ inline cluster_group this_cluster() { return {}; }

/// The block's `dynamic_shared(bytes)`, aligned to 128 bytes and not initialised.
template <class T>
__device__ T* shared_memory() {
  return static_cast<T*>(detail::platform::dynamic_shared_memory());
}

/// Under `dependent_launch()`, a kernel must call this before it touches memory that earlier work on the stream reads
/// or writes. It returns once that work has ended. Under a plain launch it does nothing.
__device__ inline void wait_for_previous_launch() { detail::platform::wait_for_previous_launch(); }

/// Once every block has called this or returned, the stream's next kernel may start, if it has `dependent_launch()`.
__device__ inline void allow_next_launch() { detail::platform::allow_next_launch(); }

/// Tells the checker that, from here on, this block may read shared memory that nothing has written, and makes no use
/// of those values. A tile at a matrix's edge often does. On a GPU this does nothing.
__device__ inline void allow_unwritten_shared_memory() { detail::platform::allow_unwritten_shared_memory(); }

/// A number for the multiprocessor that runs this block. No two have the same, but there may be gaps between them.
__device__ inline int multiprocessor_id() { return detail::platform::multiprocessor_id(); }

/// 32 or 64. On the host, ask `capabilities().warp_size`.
__device__ inline int warp_size() { return detail::platform::warp_size(); }

}  // namespace gantry
// NOLINTEND(readability-convert-member-functions-to-static)

#endif
