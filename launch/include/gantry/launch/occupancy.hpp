/// \file
/// What fits on a stream's device or partition or, without a stream, on the current one. Where a function takes a
/// config, it reads the block, the dynamic shared memory and the cluster, and needs no grid.
#pragma once

#include <gantry/launch/config.hpp>
#include <gantry/launch/detail/kernel_ref.hpp>
#include <gantry/launch/stream.hpp>

#include <cstdint>

namespace gantry {

/// The block size, in whole warps, that keeps the most threads resident; of several, the largest.
[[nodiscard]] int best_block_size(const detail::kernel_ref& kernel, dynamic_shared shared = dynamic_shared(0));

/// The most blocks that are resident at once, in whole clusters: the limit of a cooperative grid.
[[nodiscard]] std::int64_t max_cooperative_grid(const config& options, const detail::kernel_ref& kernel);
[[nodiscard]] std::int64_t max_cooperative_grid(stream_ref stream, const config& options,
                                                const detail::kernel_ref& kernel);

/// The most blocks in one cluster; 1 on a device without clusters.
[[nodiscard]] int max_cluster_size(const config& options, const detail::kernel_ref& kernel);
[[nodiscard]] int max_cluster_size(stream_ref stream, const config& options, const detail::kernel_ref& kernel);

/// The smallest grid that covers the elements and is a multiple of `cluster_size`. For none, it is empty.
[[nodiscard]] grid grid_covering(std::int64_t elements, std::int64_t elements_per_block, std::int64_t cluster_size = 1);

}  // namespace gantry
