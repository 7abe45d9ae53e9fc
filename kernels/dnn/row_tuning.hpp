#pragma once

#include <gantry/platform/capabilities.hpp>

#include <optional>

#include "kernels/core/team_shape.hpp"

namespace gantry::detail {

struct row_schedule {
  team_shape team;
  int steps;  ///< Loads that a thread holds: 2, 4 or 8.
};

/// For rows of `length` loads each, on a kernel that has no choice but `fixed_steps`, if that is given. If not,
/// the team may be part of a warp, with 2 steps.
row_schedule schedule_rows(const device_capabilities& device, std::int64_t rows, std::int64_t length,
                           std::optional<int> fixed_steps = {});

}  // namespace gantry::detail
