// A CPU cannot run a GPU's code. code_module refuses before it reaches any of these.
#include "platform/modules.hpp"

namespace gantry::detail::platform {

// NOLINTBEGIN(readability-named-parameter)
hipError_t load_module(const void*, void*&) { return hipErrorNotSupported; }
void unload_module(void*) {}
hipError_t find_function(void*, const char*, const void*&) { return hipErrorNotSupported; }
std::optional<std::vector<std::size_t>> parameter_bytes_of(const void*) { return std::nullopt; }
hipError_t describe_function(const void*, kernel_limits&) { return hipErrorNotSupported; }
hipError_t function_blocks_per_multiprocessor(const void*, int, std::size_t, int&) { return hipErrorNotSupported; }
hipError_t launch_function(const hipLaunchConfig_t&, const void*, void**) { return hipErrorNotSupported; }
// NOLINTEND(readability-named-parameter)

}  // namespace gantry::detail::platform
