#pragma once

#include "kernels/core/team_shape.hpp"
#include "kernels/dnn/rows/row_problem.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

struct row_schedule {
  team_shape team;
  int steps;  ///< The loads that a thread holds.
  int spacing_bits = 0;
};

/// The tiles that a kernel exists for.
struct tile_range {
  int fewest_steps = 2, most_steps = 8;
  int fewest_lanes = 1;  ///< With 2 steps, a team may be part of a warp.
};

/// Chooses the team for rows of `length` loads each.
row_schedule schedule_rows(planner& plan, std::int64_t rows, std::int64_t length, tile_range tiles = {});

/// One thread holds a row of this many elements.
inline constexpr int longest_lone_row = 32;

/// Returns whether neighbouring threads had best take neighbouring rows, which then need no dense copy.
bool takes_a_thread_a_row(std::int64_t rows, std::int64_t columns, const row_operand& written);

/// Chooses the team for ragged_share. A thread takes one run of a short row, and `long_steps` of any other.
row_schedule schedule_ragged_rows(planner& plan, std::int64_t rows, std::int64_t columns, const row_operand& written,
                                  int long_steps, int most_threads);

/// Returns how many parts each row should be split into, for blocks of `threads` that take `steps` loads each. It is 0
/// where that schedule's own teams fill the device, or soon finish.
int count_row_parts(const planner& plan, const row_schedule& schedule, std::int64_t rows, std::int64_t length,
                    int threads, int steps);

}  // namespace gantry::detail
