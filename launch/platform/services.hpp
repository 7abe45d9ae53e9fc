// What the library needs from a platform that HIP's vocabulary cannot say on all three.
// Each platform's services.cpp defines these.
#pragma once

#include <gantry/platform/capabilities.hpp>
#include <gantry/platform/hip.hpp>

#include <cstdint>
#include <optional>
#include <string>

namespace gantry::detail::platform {

/// What was fixed when a kernel was compiled.
struct kernel_limits {
  int max_threads_per_block = 0;  ///< From its launch bounds and its registers.
  std::int64_t static_shared_bytes = 0;
  std::optional<dim3> cluster;
};

/// Clusters larger than this need an opt-in, and fit some kernels only.
inline constexpr int portable_cluster_size = 8;

hipError_t describe_device(int ordinal, device_capabilities& device);

/// For the current device. Fails where the kernel has no code for it.
hipError_t describe_kernel(const void* kernel, const kernel_signature* signature, kernel_limits& limits);

/// The kernel's mangled name, or nothing.
std::string kernel_symbol(const void* kernel);

/// Unlike CUDA's own call for this, it leaves a capture in progress intact.
hipError_t device_of(hipStream_t stream, int& ordinal);

/// Whether the address lies in memory that the runtime allocated or pinned.
bool is_known_memory(const void* address);

/// Whether the status means that a kernel died, after which the process cannot use the device again.
bool is_device_fault(hipError_t status);

/// Gives the executable the other graph's arguments, if the two are alike enough. Otherwise it changes nothing.
bool update_graph(hipGraphExec_t executable, hipGraph_t graph);

/// For a profiler: NVTX on CUDA, and ROCTx on ROCm where it was found.
void push_range(const char* name);
void pop_range();

/// The versions of the driver and the runtime, for a record of results.
std::string describe_driver();

/// One sentence on what to check when the runtime finds no device.
const char* missing_device_advice();

}  // namespace gantry::detail::platform
