// The TMA pipeline, in which producer warps fill a ring of stages in shared memory and consumer warps read them. Each
// stage has two barriers. The full barrier completes when its bytes have landed, and the empty barrier when every
// consumer has released it.
#pragma once

#include "kernels/arch/sm90/mbarrier.hpp"

namespace gantry::detail::sm90 {

/// One warp's place in the ring. The phase flips on each lap, which tells a barrier's completions apart.
struct pipeline_state {
  int stages;
  unsigned stage = 0, phase = 0;

  __device__ void advance() {
    if (++stage < static_cast<unsigned>(stages)) return;
    stage = 0;
    phase ^= 1;
  }
};

/// This lives in shared memory, beside the stages themselves.
template <int MostStages>
class tma_pipeline {
 public:
  /// The counts are those of the warps that acquire and release the stage. mbarrier::publish() must follow.
  __device__ void initialise(int stage, int producers, int consumers) {
    full_[stage].initialise(producers);
    empty_[stage].initialise(consumers);
  }

  /// A producer waits until the stage is empty. Its loads must then count `bytes` on the barrier that this returns.
  __device__ __forceinline__ mbarrier& acquire(const pipeline_state& at, int bytes) {
    empty_[at.stage].wait(at.phase ^ 1);
    full_[at.stage].arrive_expecting(bytes);
    return full_[at.stage];
  }

  /// A consumer waits until the stage is full.
  __device__ __forceinline__ void wait(const pipeline_state& at) { full_[at.stage].wait(at.phase); }

  /// A consumer warp is done with the stage. With multicast, it tells each of the cluster's `Blocks`.
  template <int Blocks = 1>
  __device__ __forceinline__ void release(unsigned stage) {
    const unsigned lane = threadIdx.x % 32;
    if (lane < Blocks) Blocks > 1 ? empty_[stage].arrive_in(lane) : empty_[stage].arrive();
  }

  /// Where the consumers are counted by the thread, each releases what it has read itself.
  __device__ __forceinline__ void release_in_thread(unsigned stage) { empty_[stage].arrive(); }

  /// A producer waits until every stage has been released. Its block must outlive other blocks' arrivals.
  __device__ __forceinline__ void drain(pipeline_state at) {
#pragma unroll 1
    for (int i = 0; i < at.stages; ++i, at.advance()) empty_[at.stage].wait(at.phase ^ 1);
  }

 private:
  mbarrier full_[MostStages], empty_[MostStages];
};

}  // namespace gantry::detail::sm90
