// Reduction across a warp, by shuffles. On ROCm, rocPRIM has faster ways across a whole wavefront. CUB has none for
// floats, and its headers would add seconds to every source.
#pragma once

#include "kernels/arch/common/shuffle.hpp"

#if defined(__HIP__)
#include <rocprim/warp/warp_reduce.hpp>
#endif

namespace gantry::detail {

/// Reduces within each group of `lanes` lanes, which must be a power of two. All lanes of a group must call it, and all
/// get the same bits.
template <class T, class Merge>
__device__ __forceinline__ T warp_reduce(T value, Merge merge, int lanes) {
#pragma unroll
  for (int distance = 1; distance < warp_size(); distance *= 2) {
    if (distance < lanes) value = merge(value, exchange(value, distance));
  }
  return value;
}

/// Pass this in place of a count of lanes.
struct whole_warp {
  __device__ operator int() const { return warp_size(); }
};

/// Reduces across all the lanes of the warp, in a fixed order.
template <class T, class Merge>
__device__ __forceinline__ T warp_reduce(T value, Merge merge, whole_warp /*lanes*/ = {}) {
#if defined(__HIP__)
  using reducer = rocprim::warp_reduce<T, rocprim::arch::wavefront::min_size(), /*UseAllReduce=*/true>;
  typename reducer::storage_type unused;  // For a whole wavefront this is empty.
  T result;
  reducer().reduce(value, result, unused, merge);
  return result;
#else
  return warp_reduce(value, merge, warp_size());
#endif
}

template <class T, class Lanes = whole_warp>
__device__ __forceinline__ T warp_sum(T value, Lanes lanes = {}) {
  return warp_reduce(value, [](T a, T b) { return a + b; }, lanes);
}

/// It ignores a NaN.
template <class Lanes>
__device__ __forceinline__ float warp_max(float value, Lanes lanes) {
  return warp_reduce(value, [](float a, float b) { return fmaxf(a, b); }, lanes);
}

}  // namespace gantry::detail
