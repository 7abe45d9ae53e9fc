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

  /// The same within one part of k.
  __device__ static step_range of_part(int part, int part_steps, int steps) {
    return step_range(min((part + 1) * part_steps, steps), part * part_steps);
  }
};

}  // namespace gantry::detail
