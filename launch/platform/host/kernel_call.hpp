#pragma once

#include <gantry/platform/hip.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "platform/partitions.hpp"
#include "platform/volume.hpp"

namespace gantry::detail::host {

/// Fresh allocations and dynamic shared memory hold this byte: a NaN in every float format, and -1 as an integer.
inline constexpr int poison_byte = 0xFF;

/// The coordinates of the n-th element of a box, x fastest.
constexpr dim3 coordinates(std::int64_t n, dim3 extent) {
  return {static_cast<unsigned>(n % extent.x), static_cast<unsigned>(n / extent.x % extent.y),
          static_cast<unsigned>(n / extent.x / extent.y)};
}

/// An accepted launch, with its own copy of the arguments.
struct kernel_call {
  const void* kernel = nullptr;
  const platform::kernel_signature* signature = nullptr;
  dim3 grid, block, cluster;
  std::size_t dynamic_shared_bytes = 0;
  bool is_cooperative = false, is_dependent = false;
  platform::multiprocessor_set multiprocessors;  ///< Those of the stream that it was launched or captured on.

  // Ordinary launches allocate nothing here either, so that a test can count the wrapper's allocations.
  std::array<std::byte, 4096> arguments{};
  std::vector<std::byte> large_arguments;

  [[nodiscard]] const std::byte* argument_bytes() const {
    return large_arguments.empty() ? arguments.data() : large_arguments.data();
  }
};

}  // namespace gantry::detail::host
