#pragma once

#include <gantry/launch/in_kernel.hpp>

namespace gantry::detail {

/// This block's share of the steps from `skipped` to `steps`, where the grid's x splits k in a power of two of parts.
struct step_range {
  int first, end;

  __device__ explicit step_range(int steps, int skipped = 0) {
    const int share = (steps - skipped + static_cast<int>(gridDim.x) - 1) >> (__ffs(static_cast<int>(gridDim.x)) - 1);
    first = skipped + share * static_cast<int>(blockIdx.x);
    end = min(first + share, steps);
  }
};

}  // namespace gantry::detail
