#include "launch/core/geometry.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "platform/attributes.hpp"
#include "platform/modules.hpp"

namespace gantry::detail {
namespace {

constexpr std::array axis_names{'x', 'y', 'z'};

std::array<std::int64_t, 3> axes(const extent& size) { return {size.x, size.y, size.z}; }

std::int64_t saturating_volume(const extent& size) {
  std::int64_t total = 0;
  const bool overflows =
      __builtin_mul_overflow(size.x, size.y, &total) || __builtin_mul_overflow(total, size.z, &total);
  return overflows ? std::numeric_limits<std::int64_t>::max() : total;
}

template <class Option>
const Option& required(const kernel_record& kernel, const config& options, const char* field) {
  const std::optional<Option>& option = options.get<Option>();
  if (!option) kernel.refuse(errc::invalid_argument, "the config has no ", field, "; add gantry::", field, "(...)");
  return *option;
}

void check_positive(const kernel_record& kernel, const char* field, const extent& size, const char* remedy) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (axes(size)[axis] >= 1) continue;
    kernel.refuse(errc::invalid_argument, field, '.', axis_names[axis], " = ", axes(size)[axis], " is less than 1; ",
                  remedy);
  }
}

void check_within(const kernel_record& kernel, const char* field, const extent& size,
                  const std::array<std::int64_t, 3>& limit, const char* remedy) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (axes(size)[axis] <= limit[axis]) continue;
    kernel.refuse(errc::invalid_argument, field, '.', axis_names[axis], " = ", axes(size)[axis],
                  " exceeds the device's limit of ", limit[axis], "; ", remedy);
  }
}

dim3 checked_block(const kernel_record& kernel, const config& options) {
  const auto& size = required<block>(kernel, options, "block");
  check_positive(kernel, "block", size, "a block needs a thread in each dimension");
  const std::int64_t threads = saturating_volume(size);
  if (const int limit = kernel.device().max_threads_per_block; threads > limit) {
    kernel.refuse(errc::invalid_argument, "block = ", size, " (", threads, " threads) exceeds the device's limit of ",
                  limit, " threads; use smaller blocks, and more of them");
  }
  if (const int limit = kernel.limits().max_threads_per_block; threads > limit) {
    kernel.refuse(errc::invalid_argument, "block = ", size, " (", threads, " threads) exceeds this kernel's limit of ",
                  limit, " threads, which its launch bounds or its registers set; use smaller blocks");
  }
  check_within(kernel, "block", size, kernel.device().max_block, "put the long dimension in x");
  return narrow(size);
}

std::size_t checked_dynamic_shared(kernel_record& kernel, const config& options) {
  const std::int64_t bytes = options.get<dynamic_shared>().value_or(dynamic_shared(0)).bytes;
  const std::int64_t fixed = kernel.limits().static_shared_bytes;
  const device_capabilities& device = kernel.device();
  if (bytes < 0)
    kernel.refuse(errc::invalid_argument, "dynamic_shared = ", bytes, " is negative; give a size in bytes");
  if (bytes > device.max_shared_bytes - fixed) {
    kernel.refuse(errc::invalid_argument, "dynamic_shared = ", bytes, " bytes, with ", fixed,
                  " static, exceeds the device's limit of ", device.max_shared_bytes, " a block; use at most ",
                  std::max<std::int64_t>(0, device.max_shared_bytes - fixed));
  }
  if (bytes > device.default_shared_bytes - fixed) kernel.allow_large_shared_memory();
  return static_cast<std::size_t>(bytes);
}

hipLaunchConfig_t occupancy_query(const footprint& size, dim3 grid, const partition_record* partition) {
  hipLaunchConfig_t query{};
  if (partition != nullptr) query.stream = partition->query_stream;
  query.gridDim = grid;
  query.blockDim = size.block;
  query.dynamicSmemBytes = size.dynamic_shared_bytes;
  return query;
}

}  // namespace

footprint checked_footprint(kernel_record& kernel, const config& options) {
  return {checked_block(kernel, options), checked_dynamic_shared(kernel, options)};
}

dim3 checked_cluster(kernel_record& kernel, const config& options, const footprint& size) {
  const std::optional<dim3>& compiled = kernel.limits().cluster;
  const cluster asked = options.get<cluster>().value_or(cluster(compiled.value_or(dim3())));
  check_positive(kernel, "cluster", asked, "use 1, or leave the option out");
  if (compiled && axes(asked) != axes(extent(*compiled))) {
    kernel.refuse(errc::invalid_argument, "cluster = ", asked, " conflicts with the kernel's compiled-in cluster of ",
                  extent(*compiled), "; use that, or leave the option out");
  }

  const std::int64_t blocks = saturating_volume(asked);
  const device_capabilities& device = kernel.device();
  if (blocks > 1 && !device.has_clusters()) {
    kernel.refuse(errc::unsupported, "cluster = ", asked, " needs clusters, which ", device.name,
                  " lacks (its limit is 1 block); choose the size with gantry::max_cluster_size");
  }
  if (blocks > 1 && kernel.predates_hopper()) {
    kernel.refuse(errc::unsupported, "cluster = ", asked,
                  " needs code for sm_90 or later, and the kernel was built for sm_", kernel.limits().cuda_architecture,
                  "; rebuild it, or choose the size with gantry::max_cluster_size");
  }
  if (blocks > device.max_cluster_size) {
    kernel.refuse(errc::invalid_argument, "cluster = ", asked, " (", blocks, " blocks) exceeds the device's limit of ",
                  device.max_cluster_size, "; use a smaller cluster");
  }
  if (blocks > platform::portable_cluster_size) {
    if (const int limit = largest_cluster(kernel, size); blocks > limit) {
      kernel.refuse(errc::invalid_argument, "cluster = ", asked, " (", blocks, " blocks) exceeds the limit of ", limit,
                    " for this block and shared memory; use a smaller cluster");
    }
  }
  return narrow(asked);
}

dim3 checked_grid(const kernel_record& kernel, const config& options, dim3 block, dim3 cluster) {
  const auto& size = required<grid>(kernel, options, "grid");
  const device_capabilities& device = kernel.device();
  check_positive(kernel, "grid", size, "skip the launch where there is no work");
  check_within(kernel, "grid", size, device.max_grid, "let each block loop over more of the work");

  for (std::size_t axis = 0; axis < 3; ++axis) {
    const char name = axis_names[axis];
    const std::int64_t blocks = axes(size)[axis], threads = axes(extent(block))[axis];
    const std::int64_t step = axes(extent(cluster))[axis];
    if (blocks * threads > device.max_threads_per_dimension) {
      kernel.refuse(errc::invalid_argument, "grid.", name, " = ", blocks, " times block.", name, " = ", threads, " is ",
                    blocks * threads, " threads, which exceeds the device's limit of ",
                    device.max_threads_per_dimension, "; let each thread loop over more of the work");
    }
    if (step > 1 && static_cast<unsigned>(blocks) % static_cast<unsigned>(step) != 0) {  // Quicker in 32 bits.
      const std::int64_t below = blocks / step * step;
      kernel.refuse(errc::invalid_argument, "grid.", name, " = ", blocks, " is not a multiple of cluster.", name, " = ",
                    step, "; use ", below > 0 ? concatenate(below, " or ") : "", below + step);
    }
  }
  return narrow(size);
}

[[gnu::noinline]] void check_cooperative(const kernel_record& kernel, dim3 grid, const footprint& size, dim3 cluster) {
  const device_capabilities& device = kernel.device();
  if (!device.has_cooperative_launch) {
    kernel.refuse(errc::unsupported, "cooperative is not supported by ", device.name, "; launch once for each step");
  }
  // The runtimes that lose a cluster in a graph also lose it beside cooperative.
  if (volume(cluster) > 1 && !device.capture_keeps_attributes) {
    kernel.refuse(errc::unsupported, "cluster = ", extent(cluster),
                  " with cooperative would be silently dropped by this runtime; use one of the two");
  }
  if (const std::int64_t limit = resident_blocks(kernel, size, cluster); volume(grid) > limit) {
    kernel.refuse(errc::invalid_argument, "grid = ", extent(grid), " (", volume(grid), " blocks) exceeds the limit of ",
                  limit,
                  " that a cooperative launch can keep resident with this block and shared memory; size it with "
                  "gantry::max_cooperative_grid, and loop");
  }
}

[[gnu::noinline]] void check_preferred_cluster(const kernel_record& kernel, const extent& preferred, dim3 grid,
                                               dim3 cluster) {
  constexpr int largest_on_any_device = 16;
  check_positive(kernel, "preferred_cluster", preferred, "leave the option out");
  if (saturating_volume(preferred) > largest_on_any_device) {
    kernel.refuse(errc::invalid_argument, "preferred_cluster = ", preferred, " exceeds the limit of ",
                  largest_on_any_device, " blocks");
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::int64_t blocks = axes(preferred)[axis];
    if (blocks % axes(extent(cluster))[axis] == 0 && axes(extent(grid))[axis] % blocks == 0) continue;
    kernel.refuse(errc::invalid_argument, "preferred_cluster = ", preferred,
                  " must be a multiple of cluster = ", extent(cluster), " and divide grid = ", extent(grid),
                  " in each dimension");
  }
}

[[gnu::noinline]] void check_fits_partition(const route& taken, const partition_record& partition) {
  const kernel_record& kernel = *taken.kernel;
  const int multiprocessors = partition.capabilities.multiprocessors;
  if (const int limit = partition.capabilities.max_cluster_size; volume(taken.cluster) > limit) {
    kernel.refuse(errc::invalid_argument, "cluster = ", extent(taken.cluster), " exceeds the limit of ", limit,
                  " blocks in the stream's partition of ", multiprocessors,
                  " multiprocessors; give the stream to gantry::max_cluster_size");
  }
  if (!taken.is_cooperative) return;
  const std::int64_t limit =
      resident_blocks(kernel, {taken.block, taken.dynamic_shared_bytes}, taken.cluster, &partition);
  if (volume(taken.grid) > limit) {
    kernel.refuse(errc::invalid_argument, "grid = ", extent(taken.grid), " exceeds the limit of ", limit,
                  " blocks that a cooperative launch can keep resident in the stream's partition of ", multiprocessors,
                  " multiprocessors; give the stream to gantry::max_cooperative_grid");
  }
}

[[gnu::noinline]] int largest_cluster(kernel_record& kernel, const footprint& size, const partition_record* partition) {
  const int limit = (partition != nullptr ? partition->capabilities : kernel.device()).max_cluster_size;
  int blocks = kernel.predates_hopper() ? 1 : limit;
  if (blocks > platform::portable_cluster_size) kernel.allow_large_clusters();
  if (const std::optional<dim3>& compiled = kernel.limits().cluster) return static_cast<int>(volume(*compiled));
  if (blocks == 1 || !platform::has_cluster_occupancy) return blocks;
  const hipLaunchConfig_t query = occupancy_query(size, dim3(static_cast<unsigned>(blocks)), partition);
  kernel.check(platform::largest_cluster(kernel.address(), query, blocks), "asking for the largest cluster");
  return std::min(blocks, limit);
}

std::int64_t resident_blocks(const kernel_record& kernel, const footprint& size, dim3 cluster,
                             const partition_record* partition) {
  const device_capabilities& usable = partition != nullptr ? partition->capabilities : kernel.device();
  if (volume(cluster) > usable.max_cluster_size) return 0;
  int count = 0;
  if (volume(cluster) > 1 && platform::has_cluster_occupancy) {
    hipLaunchAttribute attribute = platform::cluster_attribute(cluster);
    hipLaunchConfig_t query = occupancy_query(size, cluster, partition);
    query.attrs = &attribute;
    query.numAttrs = 1;
    kernel.check(platform::resident_clusters(kernel.address(), query, count), "asking how many clusters fit");
    return count * volume(cluster);
  }
  const auto threads = static_cast<int>(volume(size.block));
  kernel.check(
      kernel.is_from_module()
          ? platform::function_blocks_per_multiprocessor(kernel.address(), threads, size.dynamic_shared_bytes, count)
          : hipOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel.address(), threads, size.dynamic_shared_bytes),
      "asking how many blocks fit");
  return std::int64_t{count} * usable.multiprocessors / volume(cluster) * volume(cluster);
}

}  // namespace gantry::detail
