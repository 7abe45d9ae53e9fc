// What tests can see and set in the host runtime.
#pragma once

#include <span>
#include <vector>

#include "platform/services.hpp"

namespace gantry::detail::host {

/// The attributes of this thread's latest call of hipLaunchKernelExC.
std::span<const hipLaunchAttribute> last_launch_attributes();

/// The policy of this thread's latest hipStreamSynchronize.
hipSynchronizationPolicy last_wait_policy();

/// What only a GPU's compiler could give a kernel.
struct compiled_traits {
  std::optional<dim3> cluster;
  bool has_code = true;
  int cuda_architecture = 0;  ///< Of the code that the driver would load. 0 is the device's own.
};

/// Call it before the kernel's first launch.
void declare_traits(const void* kernel, const compiled_traits& traits);

/// Makes code_module accept an image with this text, as a module whose one function is a kernel of the program.
void declare_module(const std::string& image, const std::string& symbol, const void* kernel,
                    const platform::kernel_signature* signature);

/// How often hipFuncSetAttribute has been called for the kernel.
int opt_in_count(const void* kernel);

/// Makes the runtime's n-th call from now fail, on whichever thread. 0 takes that back.
void fail_call(int number);
bool is_failure_pending();

/// What has been created and not yet destroyed.
std::size_t live_streams();
std::size_t live_events();
std::size_t live_graphs();
std::size_t live_bytes();
std::size_t live_modules();

/// The profiler ranges that this thread has opened, each indented by its depth.
std::vector<std::string>& range_log();

}  // namespace gantry::detail::host
