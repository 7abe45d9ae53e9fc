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
  /// The NVIDIA architecture that the loaded code was written for, as in sm_90, or 0 on another vendor's device. It is
  /// older than the device where the driver fell back on older code.
  int cuda_architecture = 0;

  /// Such code takes each block for a cluster of one, and its wait for the previous launch was compiled to nothing.
  [[nodiscard]] bool predates_hopper() const noexcept { return cuda_architecture > 0 && cuda_architecture < 90; }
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

/// Whether the status means that a kernel or an image has no code for the device.
bool is_missing_code(hipError_t status);

/// Names the current device's context. It is never 0, and hipDeviceReset changes it.
std::uint64_t context_id();

/// A stream that shares its hardware queue with no other.
hipError_t create_stream_with_own_queue(hipStream_t& stream);

/// A value of 4 or 8 bytes in memory that the device can reach.
struct stream_value {
  void* address;
  std::size_t bytes;
  std::uint64_t value;
};

/// Holds the stream until the memory has that value or, if `accepts_more`, a greater one.
hipError_t wait_for_value(hipStream_t stream, const stream_value& wanted, bool accepts_more);
hipError_t write_value(hipStream_t stream, const stream_value& written);

/// For a profiler: NVTX on CUDA, and ROCTx on ROCm where it was found.
void push_range(const char* name);
void pop_range();

/// The versions of the driver and the runtime, for a record of results.
std::string describe_driver();

/// One sentence on what to check when the runtime finds no device.
const char* missing_device_advice();

}  // namespace gantry::detail::platform
