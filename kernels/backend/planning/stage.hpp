// What one node becomes: a few of the suite's plans.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/launch/report.hpp>

#include <bitset>
#include <functional>

#include "kernels/backend/planning/operation_graph.hpp"
#include "kernels/core/planning_scope.hpp"

namespace gantry::detail::backend {

/// The addresses of one run.
class run_memory {
 public:
  /// Null for an operand that is absent.
  virtual void* operator[](const std::optional<place>& at) const = 0;

 protected:
  ~run_memory() = default;
};

struct step {
  std::function<void(const context&, const run_memory&)> run;
  std::function<std::vector<launch_report>()> launches;
};

/// What the notes of an engine are made of.
struct traits {
  std::bitset<16> numerical, behavior, layouts;  ///< Each by its enumeration.
  bool passes_over_nan = false, sets_flag = false, waits_for_flag = false;

  traits& operator|=(const traits& other);
};

struct stage {
  node origin;
  std::vector<step> steps;
  std::vector<int> tensors;  ///< Those whose memory its steps touch.

  /// Its own memory is its temporaries, and after them the workspace that its steps take turns with.
  std::int64_t temporary_bytes = 0, scratch_bytes = 0, own_offset = 0;

  traits has;
  std::vector<kernel_shape> offered;  ///< Cheapest first.
  kernel_shape taken;

  config hints;
  std::optional<int> window;  ///< A tensor.

  [[nodiscard]] std::int64_t own_bytes() const { return temporary_bytes + scratch_bytes; }
};

}  // namespace gantry::detail::backend
