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

}  // namespace gantry::detail::platform
