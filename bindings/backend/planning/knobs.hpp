#pragma once

#include <gantry/core/plan_options.hpp>

#include <array>

#include "bindings/backend/descriptor.hpp"

namespace gantry::detail::backend {

inline constexpr std::array knob_names{"TILE_ROWS", "TILE_COLUMNS", "SPLIT_K", "CLUSTER_SIZE", "PRIORITY", "WINDOW"};

/// The first four knobs, which choose a kernel.
inline constexpr std::array shape_knobs{&kernel_config::tile_rows, &kernel_config::tile_columns, &kernel_config::splits,
                                        &kernel_config::cluster_size};

struct knob_choice {
  static constexpr int every_operation = -1;

  int operation;
  gantryBackendKnobType_t type;

  friend auto operator<=>(const knob_choice&, const knob_choice&) = default;
};

using knob_choices = std::map<knob_choice, std::int64_t>;

/// Returns the knobs that make an operation take that kernel config.
inline knob_choices knobs_for(int operation, const kernel_config& shape) {
  knob_choices knobs;
  for (int type = 0; type < std::ssize(shape_knobs); ++type) {
    if (const int value = shape.*shape_knobs.at(type); value > 0)
      knobs[{operation, static_cast<gantryBackendKnobType_t>(type)}] = value;
  }
  return knobs;
}

}  // namespace gantry::detail::backend
