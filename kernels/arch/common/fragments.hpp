// Where the values that a lane holds for a matrix instruction lie.
#pragma once

#include "kernels/arch/common/instructions.hpp"

namespace gantry::detail {

/// A place among the 16 by 16 sums of a warp.
struct sum_position {
  int row, column;
};

/// A place in a slab, which is 16 rows of an operand by some elements along K.
struct slab_position {
  int row, depth;
};

}  // namespace gantry::detail
