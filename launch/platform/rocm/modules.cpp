#include "platform/modules.hpp"

namespace gantry::detail::platform {
namespace {

hipFunction_t native(const void* function) { return static_cast<hipFunction_t>(const_cast<void*>(function)); }

}  // namespace

hipError_t load_module(const void* image, void*& module) {
  hipModule_t loaded = nullptr;
  const hipError_t status = hipModuleLoadData(&loaded, image);
  module = loaded;
  return status;
}

void unload_module(void* module) { static_cast<void>(hipModuleUnload(static_cast<hipModule_t>(module))); }

hipError_t find_function(void* module, const char* symbol, const void*& function) {
  hipFunction_t found = nullptr;
  const hipError_t status = hipModuleGetFunction(&found, static_cast<hipModule_t>(module), symbol);
  function = status == hipSuccess ? found : nullptr;
  if (status != hipErrorNotFound) return status;
  static_cast<void>(hipGetLastError());
  return hipSuccess;
}

std::optional<std::vector<std::size_t>> parameter_bytes_of(const void* /*function*/) { return std::nullopt; }

hipError_t describe_function(const void* function, kernel_limits& limits) {
  int shared_bytes = 0;
  if (const auto status = hipFuncGetAttribute(&shared_bytes, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, native(function)))
    return status;
  limits.static_shared_bytes = shared_bytes;
  return hipFuncGetAttribute(&limits.max_threads_per_block, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, native(function));
}

hipError_t function_blocks_per_multiprocessor(const void* function, int threads, std::size_t dynamic_shared,
                                              int& blocks) {
  return hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, native(function), threads, dynamic_shared);
}

hipError_t launch_function(const hipLaunchConfig_t& launch, const void* function, void** arguments) {
  const auto driver_launch = as_driver_config<HIP_LAUNCH_CONFIG>(launch);
  return hipDrvLaunchKernelEx(&driver_launch, native(function), arguments, nullptr);
}

hipError_t launch_function_plainly(const hipLaunchConfig_t& launch, const void* function, void** arguments) {
  const dim3 grid = launch.gridDim, block = launch.blockDim;
  return hipModuleLaunchKernel(native(function), grid.x, grid.y, grid.z, block.x, block.y, block.z,
                               static_cast<unsigned>(launch.dynamicSmemBytes), launch.stream, arguments, nullptr);
}

}  // namespace gantry::detail::platform
