// What plans are made of.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/launch/device.hpp>
#include <gantry/launch/prepared.hpp>

#include <optional>

#include "kernels/core/loaded_code.hpp"
#include "kernels/core/overlap.hpp"

namespace gantry::detail {

class plan_state {
 public:
  plan_state() = default;
  plan_state(const plan_state&) = delete;
  plan_state& operator=(const plan_state&) = delete;
  virtual ~plan_state() = default;

  [[nodiscard]] virtual std::size_t workspace_bytes() const noexcept { return 0; }
  [[nodiscard]] virtual std::vector<launch_report> launches() const = 0;

 protected:
  /// Refuses a run whose outputs, or whose workspace, overlap another operand. The addresses follow `operands_`.
  void check_overlaps(const checks& require, const context& on, std::initializer_list<const void*> addresses) const;

  std::vector<operand_memory> operands_;
};

/// One launch of a plan. Each of the suite's kernels takes one struct, its problem.
template <class Problem>
class planned_launch {
 public:
  planned_launch(const config& options, void (*kernel)(Problem)) : prepared_(options, kernel) {}

  void operator()(const context& on, const Problem& problem) const {
    if (const std::optional<config>& hints = on.hints()) {
      prepared_.with (*hints)(on.stream(), problem);
    } else {
      prepared_(on.stream(), problem);
    }
  }

  [[nodiscard]] launch_report report() const { return prepared_.report(); }

 private:
  prepared_launch<Problem> prepared_;
};

/// Of one launch, or of a plan of several, that may be absent.
template <class Planned>
std::vector<launch_report> reports_of(const std::optional<Planned>& planned) {
  if (!planned) return {};
  if constexpr (requires { planned->report(); }) {
    return {planned->report()};
  } else {
    return planned->launches();
  }
}

inline void append(std::vector<launch_report>& reports, const std::vector<launch_report>& more) {
  reports.insert(reports.end(), more.begin(), more.end());
}

/// For an operation's launches after its first: each may set itself up while the one before it ends.
inline context chained(const context& on) {
  if (!has_usable_dependent_launch(capabilities(on.stream().device()))) return on;
  return {on.stream(), on.hints().value_or(config()).with(dependent_launch()), on.workspace()};
}

/// For a kernel that has nothing to plan.
template <class Problem>
void launch_now(const context& on, const config& options, void (*kernel)(Problem), const Problem& problem) {
  const scoped_device on_device(on.stream().device());
  planned_launch<Problem>(options, kernel)(on, problem);
}

/// Whether a cooperative launch would still be one when it runs. AMD's capture loses the attribute.
inline bool can_cooperate(stream_ref stream) {
  const device_capabilities& device = capabilities(stream.device());
  return device.has_cooperative_launch && (device.capture_keeps_attributes || !stream.is_capturing());
}

/// A plan knows shapes and not pointers, so it keeps the general kernel beside the tuned one, for the run to choose.
/// With neither, there is no work.
template <class Launch>
struct kernel_choice {
  std::optional<Launch> general, tuned;

  [[nodiscard]] bool has_work() const noexcept { return general.has_value(); }

  [[nodiscard]] const Launch& pick(bool pointers_suit_tuned) const {
    return tuned && pointers_suit_tuned ? *tuned : general.value();  // NOLINT(bugprone-unchecked-optional-access)
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(tuned ? tuned : general); }
};

}  // namespace gantry::detail
