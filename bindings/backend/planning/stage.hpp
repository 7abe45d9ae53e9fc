// What one node becomes: a few of the suite's plans.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan_options.hpp>
#include <gantry/launch/report.hpp>

#include <bitset>
#include <functional>

#include "bindings/backend/planning/operation_graph.hpp"

namespace gantry::detail::backend {

/// The addresses of one run.
class run_memory {
 public:
  /// Returns null for an operand that is absent.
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
  std::bitset<16> numerical, behavior, layouts;  ///< Each has a bit for every value of its enumeration.
  bool passes_over_nan = false, sets_flag = false, waits_for_flag = false;

  traits& operator|=(const traits& other);
};

struct stage {
  node origin;
  std::vector<step> steps;
  std::vector<int> tensors;  ///< The tensors whose memory its steps touch.

  /// A stage's own memory holds its temporaries, and after them one workspace that all its steps reuse.
  std::int64_t temporary_bytes = 0, workspace_bytes = 0, own_offset = 0;

  traits has;
  std::vector<kernel_config> offered;  ///< The cheapest comes first.
  kernel_config chosen;

  config hints;
  std::optional<int> window;  ///< The index of the tensor that is to stay in L2.

  [[nodiscard]] std::int64_t own_bytes() const { return temporary_bytes + workspace_bytes; }
};

}  // namespace gantry::detail::backend
