// What a product's plan and its kernels say to one another.
#pragma once

#include <functional>

#include "kernels/core/plan_state.hpp"
#include "kernels/product/preparation.hpp"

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

// Each takes a prepared product, and reads its shape alone.

bound_launch<operand_pass> plan_pass(const operand_pass& shape);
bound_launch<product> plan_fma_loop(const product& shape, const product_method& method);
bound_launch<product> plan_mma_loop(const product& shape, const product_method& method);
bound_launch<product> plan_wgmma_loop(const product& shape, const product_method& method);
bound_launch<product> plan_wide_loop(const product& shape, const product_method& method);

// Whether this build has the loop for that device.

bool has_mma_loop(const device_capabilities& device, data_type inputs);
bool has_wgmma_loop(const device_capabilities& device);
bool has_f64_cores(const device_capabilities& device);

/// The most blocks among which a loop can split k there.
int most_splits(const device_capabilities& device);

}  // namespace gantry::detail
