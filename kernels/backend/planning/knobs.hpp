#pragma once

#include <array>

#include "kernels/backend/descriptor.hpp"
#include "kernels/core/planning_scope.hpp"

namespace gantry::detail::backend {

inline constexpr std::array knob_names{"TILE_ROWS", "TILE_COLUMNS", "SPLIT_K", "CLUSTER_SIZE", "PRIORITY", "WINDOW"};

/// The first four knobs, which choose a kernel.
inline constexpr std::array shape_knobs{&kernel_shape::tile_rows, &kernel_shape::tile_columns, &kernel_shape::splits,
                                        &kernel_shape::cluster_size};

struct knob_choice {
  static constexpr int every_operation = -1;

  int operation;
  gantryBackendKnobType_t type;

  friend auto operator<=>(const knob_choice&, const knob_choice&) = default;
};

using knob_choices = std::map<knob_choice, std::int64_t>;

/// Those that make an operation take that shape.
inline knob_choices knobs_for(int operation, const kernel_shape& shape) {
  knob_choices knobs;
  for (int type = 0; type < std::ssize(shape_knobs); ++type) {
    if (const int value = shape.*shape_knobs.at(type); value > 0)
      knobs[{operation, static_cast<gantryBackendKnobType_t>(type)}] = value;
  }
  return knobs;
}

}  // namespace gantry::detail::backend
