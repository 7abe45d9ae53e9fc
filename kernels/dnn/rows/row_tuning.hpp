#pragma once

#include <optional>

#include "kernels/core/team_shape.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

struct row_schedule {
  team_shape team;
  int steps;  ///< The loads that a thread holds, which are 2, 4 or 8.
};

/// Chooses the team for rows of `length` loads each. `fixed_steps` is for a kernel that exists with only one count of
/// steps. Without it, the team may be part of a warp, and then has 2 steps.
row_schedule schedule_rows(planner& plan, std::int64_t rows, std::int64_t length, std::optional<int> fixed_steps = {});

}  // namespace gantry::detail
