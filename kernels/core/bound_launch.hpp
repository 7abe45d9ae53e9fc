#pragma once

#include <functional>

#include "kernels/core/plan_state.hpp"

namespace gantry::detail {

/// A kernel, planned for one shape, behind a problem that is not its own.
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
};

}  // namespace gantry::detail
