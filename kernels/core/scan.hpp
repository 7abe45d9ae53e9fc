// Prefix sums across a block.
#pragma once

#include "kernels/arch/common/instructions.hpp"
#include "kernels/arch/common/warp_reduce.hpp"

namespace gantry::detail {

template <class T>
struct scanned {
  T before, total;
};

/// Returns the sum over the lower lanes, and over the whole warp. Every lane must call it.
template <class T>
__device__ __forceinline__ scanned<T> warp_scan(T own) {
  scanned<T> sums{T{}, own};
#pragma unroll
  for (int distance = 1; distance < warp_size(); distance *= 2) {
    const T theirs = exchange(sums.total, distance);
    if ((threadIdx.x & distance) != 0) sums.before += theirs;
    sums.total += theirs;
  }
  return sums;
}

/// Does the same for a block of whole warps along x. It may be called again and again.
template <class T>
__device__ __forceinline__ scanned<T> block_scan(T own) {
  __shared__ T of_warps[32];
  const unsigned lanes = warp_size(), warp = threadIdx.x / lanes, lane = threadIdx.x % lanes;
  const scanned<T> in_warp = warp_scan(own);
  block_sync();
  if (lane == 0) of_warps[warp] = in_warp.total;
  block_sync();
  const scanned<T> of_block = warp_scan(lane < blockDim.x / lanes ? of_warps[lane] : T{});
  return {warp_sum(lane == warp ? of_block.before : T{}, warp_size()) + in_warp.before, of_block.total};
}

}  // namespace gantry::detail
