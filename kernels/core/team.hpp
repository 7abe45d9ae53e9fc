// Reductions across a team, as laid out in team_shape.hpp.
#pragma once

#include <gantry/launch/in_kernel.hpp>

#include "kernels/arch/common/cluster_gather.hpp"
#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/core/team_shape.hpp"

namespace gantry::detail {

__device__ __forceinline__ std::int64_t index_along_yz() { return std::int64_t{blockIdx.z} * gridDim.y + blockIdx.y; }

/// Leaves the whole block's value in each thread. `across_warp` does the same for a warp.
/// A second call with the same types needs a barrier before it.
template <class T, class AcrossWarp>
__device__ __forceinline__ T block_reduce(T value, T identity, AcrossWarp across_warp) {
  value = across_warp(value);
  const unsigned lanes = warp_size(), lane = threadIdx.x % lanes, warps = blockDim.x / lanes;
  if (warps <= 1) return value;

  __shared__ T of_warp[32];
  if (lane == 0) of_warp[threadIdx.x / lanes] = value;
  block_sync();
  return across_warp(lane < warps ? of_warp[lane] : identity);
}

__device__ __forceinline__ std::int64_t team_index() { return index_along_yz() * blockDim.y + threadIdx.y; }

/// Leaves the whole team's value in each thread. It is slower than team_reduction, and needs nothing set up.
template <class T, class Merge>
__device__ __forceinline__ T reduce_across_team(T value, T identity, Merge merge) {
  const int lanes = min(static_cast<int>(blockDim.x), warp_size());
  if (static_cast<int>(blockDim.x) > lanes) block_sync();
  value = block_reduce(value, identity, [&](T own) { return warp_reduce(own, merge, lanes); });
  if (gridDim.x == 1) return value;

  __shared__ T of_block;
  if (threadIdx.x == 0) of_block = value;
  this_cluster().sync();
  value = identity;
  for (int rank = 0; rank < static_cast<int>(gridDim.x); ++rank)
    value = merge(value, *this_cluster().map(&of_block, rank));
  this_cluster().sync();
  return value;
}

/// A reduction across the team. Construct it first thing in the kernel. Call it once or, if it `Repeats`, at least
/// once.
template <class T, bool Repeats = false>
class team_reduction {
 public:
  /// Where the blocks along x are no cluster, each is a team by itself.
  __device__ explicit team_reduction(T identity, bool is_cluster = true)
      : identity_(identity), is_cluster_(is_cluster) {
    if (is_cluster_ && gridDim.x > 1) gathering::open();
  }

  /// Leaves the whole team's value in each thread.
  template <class AcrossWarp>
  __device__ __forceinline__ T operator()(T value, AcrossWarp across_warp) const {
    if (Repeats && static_cast<int>(blockDim.x) > warp_size()) block_sync();
    value = block_reduce(value, identity_, across_warp);
    if (!is_cluster_ || gridDim.x == 1) return value;
    const T* of_block = gathering::gather(value, Repeats ? rounds_++ : 0);
    const unsigned lane = threadIdx.x % warp_size();
    return across_warp(lane < gridDim.x ? of_block[lane] : T(identity_));
  }

 private:
  using gathering = cluster_gather<T, Repeats ? 2 : 1>;

  T identity_;
  bool is_cluster_;
  mutable unsigned rounds_ = 0;
};

}  // namespace gantry::detail
