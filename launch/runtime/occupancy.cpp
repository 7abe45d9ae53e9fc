#include <gantry/launch/occupancy.hpp>

#include <gantry/launch/partition.hpp>

#include <algorithm>

#include "launch/core/declared_kernel.hpp"
#include "launch/core/geometry.hpp"

namespace gantry {

using detail::kernel_record;

int best_block_size(const detail::kernel_ref& kernel, dynamic_shared shared) {
  kernel_record& record = kernel_record::of(kernel, current_device());
  if (kernel.declared != nullptr) {
    if (const auto& required = kernel.declared->get<block>())
      return static_cast<int>(detail::volume(detail::narrow(*required)));
    shared.bytes = std::max(shared.bytes, kernel.declared->get<dynamic_shared>().value_or(shared).bytes);
  }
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
  const config merged = detail::with_declared(record, kernel.declared, options);
  const detail::footprint size = detail::checked_footprint(record, merged);
  return detail::resident_blocks(record, size, detail::checked_cluster(record, merged, size),
                                 detail::current_partition());
}

std::int64_t max_cooperative_grid(stream_ref stream, const config& options, const detail::kernel_ref& kernel) {
  const scoped_partition within(stream);
  return max_cooperative_grid(options, kernel);
}

int max_cluster_size(const config& options, const detail::kernel_ref& kernel) {
  kernel_record& record = kernel_record::of(kernel, current_device());
  const config merged = detail::with_declared(record, kernel.declared, options);
  return detail::largest_cluster(record, detail::checked_footprint(record, merged), detail::current_partition());
}

int max_cluster_size(stream_ref stream, const config& options, const detail::kernel_ref& kernel) {
  const scoped_partition within(stream);
  return max_cluster_size(options, kernel);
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
