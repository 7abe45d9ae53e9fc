#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace gantry::detail::platform {

/// A driver function as that CUDA version declared it, or null. Asking the runtime for it, instead of linking
/// libcuda, lets a program start on a machine with no driver and say so.
template <class Function>
Function* driver_function(const char* name, unsigned version) {
  void* function = nullptr;
  if (cudaGetDriverEntryPointByVersion(name, &function, version, cudaEnableDefault) != cudaSuccess) return nullptr;
  return reinterpret_cast<Function*>(function);
}

template <class Function, class... Arguments>
cudaError_t call_driver(Function* function, Arguments... arguments) {
  if (function == nullptr) return cudaErrorInsufficientDriver;
  CUresult result = function(arguments...);
  // A thread has no context until its first call of the runtime, and this may be its first call of anything.
  if (result == CUDA_ERROR_INVALID_CONTEXT && cudaFree(nullptr) == cudaSuccess) result = function(arguments...);
  return static_cast<cudaError_t>(result);  // The two share their numbers.
}

/// Calls a function of the driver as CUDA 13 declares it, and gives its result as the runtime's.
#define GANTRY_DRIVER_CALL(name, ...)                                            \
  call_driver(                                                                   \
      [] {                                                                       \
        static const auto entry = driver_function<decltype(name)>(#name, 13000); \
        return entry;                                                            \
      }(),                                                                       \
      __VA_ARGS__)

}  // namespace gantry::detail::platform
