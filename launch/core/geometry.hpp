// The checks on the options that change what a kernel means. Each refuses, or returns what the runtime takes.
#pragma once

#include <gantry/launch/config.hpp>
#include <gantry/launch/detail/route.hpp>

#include "launch/core/kernel_record.hpp"
#include "launch/runtime/partition_record.hpp"
#include "platform/volume.hpp"

namespace gantry::detail {

template <class Flag>
bool is_on(const config& options) {
  const std::optional<Flag>& option = options.get<Flag>();
  return option && option->is_on;
}

inline dim3 narrow(const extent& size) {
  return {static_cast<unsigned>(size.x), static_cast<unsigned>(size.y), static_cast<unsigned>(size.z)};
}

/// What one block takes of a multiprocessor.
struct footprint {
  dim3 block;
  std::size_t dynamic_shared_bytes;
};

/// These two also make the opt-in, where one is needed.
footprint checked_footprint(kernel_record& kernel, const config& options);
dim3 checked_cluster(kernel_record& kernel, const config& options, const footprint& size);

dim3 checked_grid(const kernel_record& kernel, const config& options, dim3 block, dim3 cluster);

void check_cooperative(const kernel_record& kernel, dim3 grid, const footprint& size, dim3 cluster);

void check_preferred_cluster(const kernel_record& kernel, const extent& preferred, dim3 grid, dim3 cluster);

/// A route is checked against the whole device. This checks it against the part that a stream may use.
void check_fits_partition(const route& taken, const partition_record& partition);

/// Without a partition, these two answer for the whole device.
int largest_cluster(kernel_record& kernel, const footprint& size, const partition_record* partition = nullptr);
std::int64_t resident_blocks(const kernel_record& kernel, const footprint& size, dim3 cluster,
                             const partition_record* partition = nullptr);

}  // namespace gantry::detail
