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

/// Every thread calls open() and later gather(). The cluster lies along x, and is all of the grid's x.
///
/// With two `Slots` it may gather again, once the whole block has read what it gathered before. No block can then be
/// more than one round ahead of another.
template <class T, int Slots = 1>
class cluster_gather {
 public:
  /// Tells the cluster that this block has started. Call it first in the kernel, so that gather() never has to wait for
  /// it.
  __device__ static void open() {
#if __CUDA_ARCH__ >= 900
#pragma unroll
    for (int slot = 0; slot < Slots && threadIdx.x == 0; ++slot) landed(slot).initialise(1);
    __syncwarp();  // ptxas makes that the whole warp's instruction, and racecheck then sees two threads.
    if (threadIdx.x == 0) sm90::mbarrier::publish();
#endif
    platform::cluster_arrive_relaxed();
  }

  /// Returns the values by rank. The rounds count from 0.
  __device__ static const T* gather(T value, unsigned round) {
    __shared__ T slots[Slots][16];
    T* const of_block = slots[round % Slots];
    if (round == 0) platform::cluster_wait();
#if __CUDA_ARCH__ >= 900
    sm90::mbarrier& barrier = landed(round % Slots);
    if (threadIdx.x < gridDim.x) barrier.send_to(threadIdx.x, &of_block[blockIdx.x], value);
    if (threadIdx.x == 0) barrier.arrive_expecting(gridDim.x * sizeof(T));
    barrier.wait(round / Slots % 2);
#else
    if (threadIdx.x < gridDim.x) this_cluster().map(of_block, static_cast<int>(threadIdx.x))[blockIdx.x] = value;
    this_cluster().sync();
#endif
    return of_block;
  }

#if __CUDA_ARCH__ >= 900
 private:
  __device__ static sm90::mbarrier& landed(unsigned slot) {
    __shared__ sm90::mbarrier barriers[Slots];
    return barriers[slot];
  }
#endif
};

}  // namespace gantry::detail
