// What tests can see and set in the host runtime.
#pragma once

#include <span>

#include "platform/services.hpp"

namespace gantry::detail::host {

/// The attributes of this thread's latest call of hipLaunchKernelExC.
std::span<const hipLaunchAttribute> last_launch_attributes();

/// The policy of this thread's latest hipStreamSynchronize.
hipSynchronizationPolicy last_wait_policy();

/// What a GPU's compiler would record, and a C++ compiler does not.
struct compiled_traits {
  int launch_bounds = 1024;
  std::optional<dim3> cluster;
  bool has_code = true;
};

/// Call it before the kernel's first launch.
void declare_traits(const void* kernel, const compiled_traits& traits);

/// How often hipFuncSetAttribute has been called for the kernel.
int opt_in_count(const void* kernel);

}  // namespace gantry::detail::host
