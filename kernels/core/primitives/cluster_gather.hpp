// Gives every block of a cluster one small value from each.
//
// Blocks push, so nobody reads remote memory and nobody has to linger for a reader. On Hopper the stores signal an
// mbarrier as they land, which spares the device-wide fence inside a cluster barrier.
#pragma once

#include <gantry/launch/in_kernel.hpp>

#if __CUDA_ARCH__ >= 900
#include "kernels/core/primitives/hopper/mbarrier.hpp"
#endif

namespace gantry::detail {

/// Every thread calls open() and later gather(), once each. The cluster lies along x, and is all of the grid's x.
template <class T>
class cluster_gather {
 public:
  /// Tells the cluster that this block has started. Done first thing, it is long past when gather() needs it.
  __device__ static void open() {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0) landed().initialise(1);
    __syncwarp();  // ptxas makes that the whole warp's instruction, and racecheck then sees two threads.
    if (threadIdx.x == 0) {
      landed().arrive_expecting(gridDim.x * sizeof(T));
      hopper::mbarrier::publish();
    }
#endif
    platform::cluster_arrive_relaxed();
  }

  /// Returns the values by rank.
  __device__ static const T* gather(T value) {
    __shared__ T of_block[16];
    platform::cluster_wait();
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x < gridDim.x) landed().send_to(threadIdx.x, &of_block[blockIdx.x], value);
    landed().wait(0);
#else
    if (threadIdx.x < gridDim.x) this_cluster().map(of_block, static_cast<int>(threadIdx.x))[blockIdx.x] = value;
    this_cluster().sync();
#endif
    return of_block;
  }

#if __CUDA_ARCH__ >= 900
 private:
  __device__ static hopper::mbarrier& landed() {
    __shared__ hopper::mbarrier barrier;
    return barrier;
  }
#endif
};

}  // namespace gantry::detail
