// What plans are made of.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/launch/prepared.hpp>

#include <optional>

namespace gantry::detail {

class plan_state {
 public:
  plan_state() = default;
  plan_state(const plan_state&) = delete;
  plan_state& operator=(const plan_state&) = delete;
  virtual ~plan_state() = default;

  [[nodiscard]] virtual std::size_t workspace_bytes() const noexcept { return 0; }
  [[nodiscard]] virtual std::vector<launch_report> launches() const = 0;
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

/// A plan knows shapes and not pointers, so it keeps the general kernel beside the tuned one, for the run to choose.
/// With neither, there is no work.
template <class Launch>
struct kernel_choice {
  std::optional<Launch> general, tuned;

  [[nodiscard]] bool has_work() const noexcept { return general.has_value(); }

  [[nodiscard]] const Launch& pick(bool pointers_suit_tuned) const {
    return tuned && pointers_suit_tuned ? *tuned : general.value();  // NOLINT(bugprone-unchecked-optional-access)
  }

  [[nodiscard]] std::vector<launch_report> launches() const {
    return has_work() ? std::vector{pick(true).report()} : std::vector<launch_report>();
  }
};

}  // namespace gantry::detail
