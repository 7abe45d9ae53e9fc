#pragma once

#include <gantry/launch/in_kernel.hpp>

#include "kernels/arch/common/instructions.hpp"

namespace gantry::detail {

/// Every kernel of the suite calls this before it touches global memory, scalars included, which makes it safe under
/// programmatic dependent launch. The next kernel may then start to set itself up, because it will wait for this one in
/// the same way.
__device__ __forceinline__ void wait_and_allow_next_launch() {
  wait_for_previous_launch();
  allow_next_launch();
}

/// Takes the place of that call in a kernel whose problem has a flag `runs_beside_previous`, which beside() sets. The
/// launch before has then already waited for all that this one needs. So this one waits only at its end, which it must,
/// since the next launch waits for it alone.
class launch_order {
 public:
  __device__ explicit launch_order(bool runs_beside_previous) : runs_beside_previous_(runs_beside_previous) {
    if (!runs_beside_previous) wait_for_previous_launch();
    allow_next_launch();
  }
  launch_order(const launch_order&) = delete;
  launch_order& operator=(const launch_order&) = delete;

  /// One block is enough, and the others leave their multiprocessors to those that have yet to start.
  __device__ ~launch_order() {
    if (runs_beside_previous_ && (blockIdx.x | blockIdx.y | blockIdx.z) == 0) wait_for_previous_launch();
  }

 private:
  bool runs_beside_previous_;
};

}  // namespace gantry::detail
