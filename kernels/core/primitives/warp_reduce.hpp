// Reduction across a warp: CUB on CUDA, rocPRIM on ROCm, shuffles on the host platform.
#pragma once

#include "kernels/core/primitives/shuffle.hpp"

#if defined(__CUDACC__)
#include <cub/warp/warp_reduce.cuh>
#elif defined(__HIP__)
#include <rocprim/warp/warp_reduce.hpp>
#endif

namespace gantry::detail {

/// Within each run of so many lanes, a power of two. All of a run take part, and get the same bits.
template <class T, class Merge>
__device__ __forceinline__ T warp_reduce(T value, Merge merge, int lanes) {
#pragma unroll
  for (int distance = 1; distance < warp_size(); distance *= 2) {
    if (distance < lanes) value = merge(value, exchange(value, distance));
  }
  return value;
}

/// In place of such a count.
struct whole_warp {
  __device__ operator int() const { return warp_size(); }
};

/// The same across all lanes. The order of the merges is fixed.
template <class T, class Merge>
__device__ __forceinline__ T warp_reduce(T value, Merge merge, whole_warp /*lanes*/ = {}) {
#if defined(__CUDACC__)
  typename cub::WarpReduce<T>::TempStorage unused;  // Empty, for a whole warp.
  return broadcast_among_32(cub::WarpReduce<T>(unused).Reduce(value, merge), 0);
#elif defined(__HIP__)
  using reducer = rocprim::warp_reduce<T, rocprim::arch::wavefront::min_size(), /*UseAllReduce=*/true>;
  typename reducer::storage_type unused;  // Empty, for a whole wavefront.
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

/// A NaN loses.
template <class Lanes>
__device__ __forceinline__ float warp_max(float value, Lanes lanes) {
  return warp_reduce(value, [](float a, float b) { return fmaxf(a, b); }, lanes);
}

}  // namespace gantry::detail
