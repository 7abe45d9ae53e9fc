#include <gantry/launch/occupancy.hpp>

#include <algorithm>

#include "launch/core/geometry.hpp"

namespace gantry {

using detail::kernel_record;

int best_block_size(const detail::kernel_ref& kernel, dynamic_shared shared) {
  kernel_record& record = kernel_record::of(kernel, current_device());
  const int limit = record.limits().max_threads_per_block;
  const int step = std::min(record.device().warp_size, limit);
  int best = step;
  std::int64_t most_threads = 0;
  for (int threads = step; threads <= limit; threads += step) {
    const detail::footprint size = detail::checked_footprint(record, config(block(threads), shared));
    const std::int64_t resident_threads = threads * detail::resident_blocks(record, size, dim3());
    if (resident_threads < most_threads) continue;
    most_threads = resident_threads;
    best = threads;
  }
  return best;
}

std::int64_t max_cooperative_grid(const config& options, const detail::kernel_ref& kernel) {
  kernel_record& record = kernel_record::of(kernel, current_device());
  const detail::footprint size = detail::checked_footprint(record, options);
  return detail::resident_blocks(record, size, detail::checked_cluster(record, options, size));
}

int max_cluster_size(const config& options, const detail::kernel_ref& kernel) {
  kernel_record& record = kernel_record::of(kernel, current_device());
  return detail::largest_cluster(record, detail::checked_footprint(record, options));
}

grid grid_covering(std::int64_t elements, std::int64_t elements_per_block, std::int64_t cluster_size) {
  constexpr errc invalid = errc::invalid_argument;
  if (elements < 0) detail::refuse(invalid, "grid_covering: elements = ", elements, " is negative");
  if (elements_per_block < 1) {
    detail::refuse(invalid, "grid_covering: elements_per_block = ", elements_per_block, " is less than 1");
  }
  if (cluster_size < 1) detail::refuse(invalid, "grid_covering: cluster_size = ", cluster_size, " is less than 1");

  const auto divide_up = [](std::int64_t a, std::int64_t b) { return a / b + (a % b != 0 ? 1 : 0); };
  std::int64_t blocks = 0;
  if (__builtin_mul_overflow(divide_up(divide_up(elements, elements_per_block), cluster_size), cluster_size, &blocks)) {
    detail::refuse(invalid, "grid_covering: elements = ", elements, " needs more than 2^63 blocks");
  }
  return grid(blocks);
}

}  // namespace gantry
