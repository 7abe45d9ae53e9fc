// The checks on the options that change what a kernel means. Each refuses, or returns what the runtime takes.
#pragma once

#include <gantry/launch/config.hpp>

#include "launch/core/kernel_record.hpp"
#include "platform/volume.hpp"

namespace gantry::detail {

template <class Flag>
bool is_on(const config& options) {
  const std::optional<Flag>& option = options.get<Flag>();
  return option && option->is_on;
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

int largest_cluster(kernel_record& kernel, const footprint& size);
std::int64_t resident_blocks(const kernel_record& kernel, const footprint& size, dim3 cluster);

}  // namespace gantry::detail
