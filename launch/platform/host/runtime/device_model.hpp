// The device that the host platform plays, and the state that belongs to a device rather than to a stream.
#pragma once

#include <gantry/platform/capabilities.hpp>
#include <gantry/platform/hip.hpp>

#include <cstdint>
#include <string>

namespace gantry::detail::host {

inline constexpr int device_count = 2;

/// Whose runtime's rules decide what a launch may carry.
enum class vendor { nvidia, amd };

struct device_model {
  vendor rules;
  device_capabilities capabilities;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  std::int64_t shared_bytes_per_multiprocessor;
};

/// Of each priority on each device, where streams share them.
inline constexpr std::size_t hardware_queues = 4;

/// The one that GANTRY_HOST_DEVICE names, or null where it names none.
const device_model* find_model();

/// For calls that cannot be reached without a device.
inline const device_model& model() { return *find_model(); }

int current_device();

/// Fails for an ordinal that names none.
hipError_t require_device(int ordinal);

/// Counts from 1, and grows at each hipDeviceReset of the current device.
std::uint64_t current_context();

/// Keeps a failure for hipGetLastError, and passes it on.
hipError_t fail(hipError_t status);

/// Each call of the runtime asks this first, and with a failure does nothing more. A call that releases something asks
/// it last, as a GPU's runtime releases and yet reports an earlier error.
hipError_t injected_failure();

/// As on a GPU, the first fault sticks: the device runs nothing more, and its calls answer with that status. The
/// process's first is also printed, as many programs look at no status.
void raise_fault(int device, hipError_t status, const std::string& reason);
hipError_t fault_status(int device);

}  // namespace gantry::detail::host
