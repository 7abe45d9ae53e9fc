#pragma once

#include <gantry/platform/hip.hpp>
#include <numeric>
#include <string>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "platform/partitions.hpp"
#include "platform/volume.hpp"

namespace gantry::detail::host {

/// Fresh allocations and shared memory hold this byte: a NaN in every float format, and -1 as an integer.
inline constexpr int poison_byte = 0xFF;

/// The coordinates of the n-th element of a box, x fastest.
constexpr dim3 coordinates(std::int64_t n, dim3 extent) {
  return {static_cast<unsigned>(n % extent.x), static_cast<unsigned>(n / extent.x % extent.y),
          static_cast<unsigned>(n / extent.x / extent.y)};
}

/// Such as "(3, 0, 0)".
inline std::string describe(dim3 index) {
  return "(" + std::to_string(index.x) + ", " + std::to_string(index.y) + ", " + std::to_string(index.z) + ")";
}

/// How a launch's blocks and threads are laid out.
struct launch_shape {
  dim3 grid, block, cluster;

  /// Ordinals count the blocks of one cluster after those of another.
  [[nodiscard]] dim3 block_index(std::int64_t ordinal) const {
    const dim3 outer =
        coordinates(ordinal / volume(cluster), {grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z});
    const dim3 inner = coordinates(ordinal % volume(cluster), cluster);
    return {outer.x * cluster.x + inner.x, outer.y * cluster.y + inner.y, outer.z * cluster.z + inner.z};
  }
};

/// An accepted launch, with its own copy of the arguments.
struct kernel_call : launch_shape {
  const void* kernel = nullptr;
  const platform::kernel_signature* signature = nullptr;
  std::size_t dynamic_shared_bytes = 0;
  bool is_cooperative = false, is_dependent = false, is_checked = false;
  platform::multiprocessor_set multiprocessors;  ///< Those of the stream that it was launched or captured on.

  // Ordinary launches allocate nothing here either, so that a test can count the wrapper's allocations.
  std::array<std::byte, 4096> arguments{};
  std::vector<std::byte> large_arguments;

  [[nodiscard]] const std::byte* argument_bytes() const {
    return large_arguments.empty() ? arguments.data() : large_arguments.data();
  }

  [[nodiscard]] std::size_t argument_size() const {
    return std::reduce(signature->parameter_bytes, signature->parameter_bytes + signature->parameter_count);
  }

  void run_one_thread() const { signature->call(kernel, argument_bytes()); }
};

}  // namespace gantry::detail::host
