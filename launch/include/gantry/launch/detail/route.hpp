#pragma once

#include <gantry/launch/config.hpp>
#include <gantry/launch/detail/kernel_ref.hpp>

#include <array>
#include <cstddef>
#include <optional>

namespace gantry::detail {

/// A config that has passed every check, in the form that one device's runtime takes it.
struct route {
  /// Throws where the config is refused. The kernel's device must be current.
  route(const config& options, kernel_record& target);

  kernel_record* kernel;
  dim3 grid, block, cluster;
  bool is_cooperative;
  std::size_t dynamic_shared_bytes = 0;
  std::optional<sync_policy> wait_policy;
  const char* lost_in_capture = nullptr;       ///< An option that this runtime would forget in a graph.
  std::array<hipEvent_t, 2> recorded_after{};  ///< The events that cannot travel with the launch.
  unsigned attribute_count = 0;
  std::array<hipLaunchAttribute, 12> attributes;  ///< One for each option that can travel with a launch.
};

}  // namespace gantry::detail
