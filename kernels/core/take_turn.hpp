#pragma once

#include <gantry/launch/in_kernel.hpp>

#include "kernels/core/primitives/instructions.hpp"

namespace gantry::detail {

/// Every kernel of the suite does this before it touches global memory, scalars included, which makes it safe under
/// dependent_launch. The next kernel may then set itself up, since it will wait for this one in the same way.
__device__ __forceinline__ void take_turn() {
  wait_for_previous_launch();
  allow_next_launch();
}

}  // namespace gantry::detail
