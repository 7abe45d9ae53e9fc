// A CPU cannot run a GPU's code, so the only modules here are those that a test has declared.
#include "platform/modules.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "platform/host/runtime/controls.hpp"
#include "platform/host/runtime/device_model.hpp"
#include "platform/host/runtime/streams.hpp"

namespace gantry::detail::host {
namespace {

struct declared_module {
  std::string symbol;
  const void* kernel;
  const platform::kernel_signature* signature;
};

struct module_table {
  std::mutex mutex;
  std::map<std::string, declared_module> by_image;
  std::atomic<std::size_t> loaded = 0;
};

module_table& modules() {
  static auto& instance = *new module_table;
  return instance;
}

/// A module's handle and its function's are both the address of its declaration.
const declared_module& declaration_at(const void* handle) { return *static_cast<const declared_module*>(handle); }

}  // namespace

void declare_module(const std::string& image, const std::string& symbol, const void* kernel,
                    const platform::kernel_signature* signature) {
  const std::scoped_lock lock(modules().mutex);
  modules().by_image.insert({image, {symbol, kernel, signature}});
}

std::size_t live_modules() { return modules().loaded; }

}  // namespace gantry::detail::host

namespace gantry::detail::platform {

hipError_t load_module(const void* image, void*& module) {
  host::module_table& table = host::modules();
  const std::scoped_lock lock(table.mutex);
  const auto found = table.by_image.find(static_cast<const char*>(image));
  if (found == table.by_image.end()) return hipErrorNotSupported;
  module = &found->second;
  ++table.loaded;
  return hipSuccess;
}

void unload_module(void* /*module*/) { --host::modules().loaded; }

hipError_t find_function(void* module, const char* symbol, const void*& function) {
  function = host::declaration_at(module).symbol == symbol ? module : nullptr;
  return hipSuccess;
}

std::optional<std::vector<std::size_t>> parameter_bytes_of(const void* /*function*/) { return std::nullopt; }

hipError_t describe_function(const void* function, kernel_limits& limits) {
  return describe_kernel(host::declaration_at(function).kernel, host::declaration_at(function).signature, limits);
}

hipError_t function_blocks_per_multiprocessor(const void* function, int threads, std::size_t dynamic_shared,
                                              int& blocks) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, host::declaration_at(function).kernel, threads,
                                                      dynamic_shared);
}

hipError_t launch_function(const hipLaunchConfig_t& launch, const void* function, void** arguments) {
  if (host::model().rules != host::vendor::amd) return launch_function_plainly(launch, function, arguments);

  // AMD's hipDrvLaunchKernelEx does not see a capture: the kernel runs at once, and is missing from the graph.
  const auto swap_capture = [&](host::capture_point& with) {
    if (ihipStream_t* stream = host::stream_table().find(launch.stream)) std::swap(stream->capturing, with);
  };
  host::capture_point suspended;
  swap_capture(suspended);
  const hipError_t status = launch_function_plainly(launch, function, arguments);
  swap_capture(suspended);
  return status;
}

hipError_t launch_function_plainly(const hipLaunchConfig_t& launch, const void* function, void** arguments) {
  return hipLaunchKernelExC(&launch, host::declaration_at(function).kernel, arguments);
}

}  // namespace gantry::detail::platform
