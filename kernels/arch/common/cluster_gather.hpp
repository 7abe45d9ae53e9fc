// Gives every block of a cluster one small value from each.
//
// Blocks push, so nobody reads remote memory and nobody has to linger for a reader. On Hopper the stores signal an
// mbarrier as they land, which spares the device-wide fence inside a cluster barrier.
#pragma once

#include <gantry/launch/in_kernel.hpp>

#if __CUDA_ARCH__ >= 900
#include "kernels/arch/sm90/mbarrier.hpp"
#endif

namespace gantry::detail {

/// Every thread calls open() and later gather(), once each. The cluster lies along x, and is all of the grid's x.
template <class T>
class cluster_gather {
 public:
  /// Tells the cluster that this block has started. Call it first in the kernel, so that gather() never has to wait for
  /// it.
  __device__ static void open() {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0) landed().initialise(1);
    __syncwarp();  // ptxas makes that the whole warp's instruction, and racecheck then sees two threads.
    if (threadIdx.x == 0) {
      landed().arrive_expecting(gridDim.x * sizeof(T));
      sm90::mbarrier::publish();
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
  __device__ static sm90::mbarrier& landed() {
    __shared__ sm90::mbarrier barrier;
    return barrier;
  }
#endif
};

}  // namespace gantry::detail
