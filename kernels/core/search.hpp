// A binary search for one thread of a kernel.
#pragma once

#include <gantry/platform/hip.hpp>

namespace gantry::detail {

/// Returns the last number up to `high` for which the test holds, where it holds for all before that. It is taken to
/// hold for `low`.
template <class Holds>
__device__ __forceinline__ int last_where(int low, int high, Holds holds) {
#pragma unroll 1
  while (low < high) {
    const int middle = low + ((high - low + 1) >> 1);
    holds(middle) ? low = middle : high = middle - 1;
  }
  return low;
}

}  // namespace gantry::detail
