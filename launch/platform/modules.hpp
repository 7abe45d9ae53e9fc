// Code that is loaded at run time. Each platform's modules.cpp defines these, for the current device.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "platform/services.hpp"

namespace gantry::detail::platform {

/// The image must outlive the module.
hipError_t load_module(const void* image, void*& module);
void unload_module(void* module);

/// Succeeds with null where there is no such kernel.
hipError_t find_function(void* module, const char* symbol, const void*& function);

/// Nothing where the runtime cannot tell.
std::optional<std::vector<std::size_t>> parameter_bytes_of(const void* function);

hipError_t describe_function(const void* function, kernel_limits& limits);
hipError_t function_blocks_per_multiprocessor(const void* function, int threads, std::size_t dynamic_shared,
                                              int& blocks);

/// hipDrvLaunchKernelEx, whose configuration is the same one in another layout.
hipError_t launch_function(const hipLaunchConfig_t& launch, const void* function, void** arguments);

/// hipModuleLaunchKernel, which takes no attributes. Unlike the call above, AMD's runtime records it in a capture.
hipError_t launch_function_plainly(const hipLaunchConfig_t& launch, const void* function, void** arguments);

/// That layout. The vendors give it different names, and the same members.
template <class DriverConfig>
DriverConfig as_driver_config(const hipLaunchConfig_t& launch) {
  return {launch.gridDim.x,
          launch.gridDim.y,
          launch.gridDim.z,
          launch.blockDim.x,
          launch.blockDim.y,
          launch.blockDim.z,
          static_cast<unsigned>(launch.dynamicSmemBytes),
          launch.stream,
          reinterpret_cast<decltype(DriverConfig::attrs)>(launch.attrs),
          launch.numAttrs};
}

}  // namespace gantry::detail::platform
