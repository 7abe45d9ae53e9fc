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

}  // namespace gantry::detail
