// A module is one of CUDA's libraries. The runtime's queries take its kernels as they take compiled-in ones.
#include "platform/modules.hpp"

#include "platform/cuda/driver.hpp"

namespace gantry::detail::platform {

static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute), "the driver takes the runtime's attributes");

hipError_t load_module(const void* image, void*& module) {
  cudaLibrary_t library = nullptr;
  const hipError_t status = cudaLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
  module = library;
  return status;
}

void unload_module(void* module) { static_cast<void>(cudaLibraryUnload(static_cast<cudaLibrary_t>(module))); }

hipError_t find_function(void* module, const char* symbol, const void*& function) {
  cudaKernel_t kernel = nullptr;
  const hipError_t status = cudaLibraryGetKernel(&kernel, static_cast<cudaLibrary_t>(module), symbol);
  function = status == cudaSuccess ? kernel : nullptr;
  if (status != cudaErrorSymbolNotFound) return status;
  static_cast<void>(cudaGetLastError());
  return cudaSuccess;
}

std::optional<std::vector<std::size_t>> parameter_bytes_of(const void* function) {
  std::vector<std::size_t> sizes;
  for (std::size_t offset = 0, bytes = 0;
       cudaFuncGetParamInfo(function, sizes.size(), &offset, &bytes) == cudaSuccess;) {
    sizes.push_back(bytes);
  }
  // No call gives the count, but the first index past it is an invalid value.
  return cudaGetLastError() == cudaErrorInvalidValue ? std::optional(sizes) : std::nullopt;
}

hipError_t describe_function(const void* function, kernel_limits& limits) {
  return describe_kernel(function, nullptr, limits);
}

hipError_t function_blocks_per_multiprocessor(const void* function, int threads, std::size_t dynamic_shared,
                                              int& blocks) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, dynamic_shared);
}

hipError_t launch_function(const hipLaunchConfig_t& launch, const void* function, void** arguments) {
  const auto driver_launch = as_driver_config<CUlaunchConfig>(launch);
  return GANTRY_DRIVER_CALL(cuLaunchKernelEx, &driver_launch, static_cast<CUfunction>(const_cast<void*>(function)),
                            arguments, nullptr);
}

hipError_t launch_function_plainly(const hipLaunchConfig_t& launch, const void* function, void** arguments) {
  return launch_function(launch, function, arguments);
}

}  // namespace gantry::detail::platform
