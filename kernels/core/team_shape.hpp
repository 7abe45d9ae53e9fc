// A team is the threads that share one reduction, from part of a warp to a cluster. This is how to launch them.
//
// A team lies along x. Its blockDim.x threads, in whole warps, are repeated over gridDim.x blocks, which form a
// cluster. Teams of one warp, or of a power of two of its lanes, are stacked blockDim.y to a block. The grid's y and z
// count the blocks or clusters.
#pragma once

#include <gantry/launch/config.hpp>

#include "kernels/arch/common/arithmetic.hpp"

namespace gantry::detail {

inline constexpr int most_stacked_warps = 4;

struct team_shape {
  int threads;  ///< The threads in each block.
  int blocks;
};

/// A grid that is `width` wide, and whose y and z together count at least `count`.
inline grid grid_along_yz(std::int64_t count, std::int64_t width) {
  const std::int64_t depth = divide_up(count, 65535);
  return grid(width, divide_up(count, depth), depth);
}

inline config clusters_along_yz(std::int64_t count, int cluster_size) {
  return {grid_along_yz(count, cluster_size), cluster(cluster_size)};
}

/// With several batches, blockIdx.x is a block's batch.
inline config blocks_along_yz(std::int64_t count, block shape, std::int64_t batches = 1) {
  return {grid_along_yz(count, batches), shape};
}

/// Launches `count` teams, and perhaps a few more, which must return at once.
inline config launch_of_teams(std::int64_t count, team_shape shape, int warp_lanes) {
  const int stacked =
      shape.threads <= warp_lanes && shape.blocks == 1 ? most_stacked_warps * warp_lanes / shape.threads : 1;
  return clusters_along_yz(divide_up(count, stacked), shape.blocks).with(block(shape.threads, stacked));
}

}  // namespace gantry::detail
