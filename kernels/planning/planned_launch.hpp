// The launches that plans are made of.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/launch/device.hpp>
#include <gantry/launch/prepared.hpp>

#include <functional>
#include <memory>
#include <optional>

#include "kernels/arch/common/loaded_code.hpp"

namespace gantry::detail {

/// It carries beside() to a launch.
struct launch_overlap {
  static bool is_allowed(const context& on) { return on.runs_beside_previous_; }
  static void allow(context& on) { on.runs_beside_previous_ = true; }
};

/// One launch of a plan. Each of the suite's kernels takes one struct, its problem.
template <class Problem>
class planned_launch {
 public:
  planned_launch(const config& options, void (*kernel)(Problem)) : prepared_(options, kernel) {}

  void operator()(const context& on, const Problem& problem) const {
    if constexpr (requires { problem.runs_beside_previous; }) {
      if (launch_overlap::is_allowed(on)) {
        Problem marked = problem;
        marked.runs_beside_previous = true;
        return enqueue(on, marked);
      }
    }
    enqueue(on, problem);
  }

  [[nodiscard]] launch_report report() const { return prepared_.report(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return {report()}; }

 private:
  void enqueue(const context& on, const Problem& problem) const {
    if (const std::optional<config>& hints = on.hints()) {
      prepared_.with (*hints)(on.stream(), problem);
    } else {
      prepared_(on.stream(), problem);
    }
  }

  prepared_launch<Problem> prepared_;
};

/// A kernel that was planned for one shape, behind a problem struct that several kernels share.
template <class Common>
struct bound_launch {
  std::function<void(const context&, const Common&)> run;
  std::function<launch_report()> report;

  /// `translate` makes the kernel's own problem from the common one.
  template <class Problem, class Translate>
  bound_launch(const config& options, void (*kernel)(Problem), Translate translate) {
    const auto launch = std::make_shared<const planned_launch<Problem>>(options, kernel);
    run = [=](const context& on, const Common& problem) { (*launch)(on, translate(problem)); };
    report = [=] { return launch->report(); };
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return {report()}; }
};

inline void append(std::vector<launch_report>& reports, const std::vector<launch_report>& more) {
  reports.insert(reports.end(), more.begin(), more.end());
}

/// The reports of these parts, in order. A part is one launch, a plan of several, or an optional or a list of either.
template <class First, class... Rest>
std::vector<launch_report> reports_of(const First& first, const Rest&... rest) {
  std::vector<launch_report> reports;
  if constexpr (requires { first.has_value(); }) {
    if (first) reports = reports_of(*first);
  } else if constexpr (std::ranges::range<First>) {
    for (const auto& each : first) append(reports, reports_of(each));
  } else if constexpr (requires { first.report(); }) {
    reports = {first.report()};
  } else {
    reports = first.launches();
  }
  (append(reports, reports_of(rest)), ...);
  return reports;
}

/// Returns the context for an operation's launches after its first. Each may set itself up while the one before it
/// ends.
inline context chained(const context& on) {
  if (!has_usable_dependent_launch(capabilities(on.stream().device()))) return on;
  return {on.stream(), on.hints().value_or(config()).with(dependent_launch()), on.workspace()};
}

/// Does that for a launch that shares nothing but inputs with those before it, back to the last one that was not
/// beside(). A kernel that has a launch_order then runs at the same time as they do.
inline context beside(const context& on) {
  context made = chained(on);
  launch_overlap::allow(made);
  return made;
}

inline context with_workspace(const context& on, buffer_view<std::byte> workspace) {
  const std::optional<config>& hints = on.hints();
  return hints ? context(on.stream(), *hints, workspace) : context(on.stream(), workspace);
}

/// Launches a kernel that has nothing to plan.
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

/// A plan knows shapes but not pointers. So it keeps the general kernel beside the tuned one, and each run chooses. If
/// it has neither, there is no work.
template <class Launch>
struct kernel_choice {
  std::optional<Launch> general, tuned;

  [[nodiscard]] bool has_work() const noexcept { return general.has_value(); }

  [[nodiscard]] const Launch& pick(bool pointers_suit_tuned) const {
    return tuned && pointers_suit_tuned ? *tuned : general.value();  // NOLINT(bugprone-unchecked-optional-access)
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept
    requires requires(const Launch& launch) { launch.workspace_bytes(); }
  {
    return std::max(general ? general->workspace_bytes() : 0, tuned ? tuned->workspace_bytes() : 0);
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(tuned ? tuned : general); }
};

}  // namespace gantry::detail
