// The kernels that the runtime knows, and how many of their blocks fit.
#pragma once

#include <array>

#include "platform/host/runtime/controls.hpp"
#include "platform/host/runtime/device_model.hpp"

namespace gantry::detail::host {

struct known_kernel {
  const platform::kernel_signature* signature = nullptr;
  compiled_traits traits;
  kernel_facts facts;

  struct opt_ins {
    std::int64_t dynamic_shared_bytes = 0;
    bool large_clusters = false;
    std::uint64_t context = 0;  ///< In any other, they have been undone.
  };
  std::array<opt_ins, device_count> allowed{};
  int opt_in_count = 0;

  /// On the current device, as things stand.
  [[nodiscard]] opt_ins allowed_now() const;
  [[nodiscard]] std::int64_t max_dynamic_shared_bytes() const;
  [[nodiscard]] int max_cluster_size() const;
  [[nodiscard]] int blocks_per_multiprocessor(std::int64_t threads, std::size_t dynamic_shared_bytes) const;
  [[nodiscard]] std::int64_t resident_clusters(const hipLaunchConfig_t& launch,
                                               std::int64_t cluster_size) const;  ///< On the launch's stream.
};

hipError_t find_kernel(const void* kernel, known_kernel& found);

}  // namespace gantry::detail::host
