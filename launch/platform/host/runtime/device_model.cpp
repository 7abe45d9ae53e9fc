#include "platform/host/runtime/device_model.hpp"
#include <gantry/platform/hip/runtime_api.hpp>
#include "platform/host/execution/fiber.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cstdlib>
#include <limits>
#include <map>
#include <utility>

namespace gantry::detail::host {
namespace {

constexpr std::int64_t kib = 1024;
constexpr std::int64_t mib = 1024 * kib;

// Limits are the real ones, but multiprocessors are few: each resident thread costs a guarded stack.
device_capabilities common_capabilities() {
  device_capabilities device;
  device.is_emulated = true;
  device.multiprocessors = 4;
  device.memory_bytes = 16384 * mib;
  device.max_threads_per_block = 1024;
  device.max_grid = {std::numeric_limits<std::int32_t>::max(), 65535, 65535};
  device.has_cooperative_launch = true;
  device.has_sync_policy = true;
  return device;
}

device_model hopper() {
  auto device = common_capabilities();
  device.name = "CPU playing hopper";
  device.architecture = "hopper";
  device.matrix = matrix_instructions::mma_sync;
  device.has_fast_f64_mma = true;
  device.warp_size = 32;
  device.l2_bytes = 50 * mib;
  device.memory_bytes_per_clock = 12.8;
  device.max_block = {1024, 1024, 64};
  device.max_threads_per_dimension = std::numeric_limits<std::int64_t>::max();
  device.default_shared_bytes = 48 * kib;
  device.max_shared_bytes = 227 * kib;
  device.max_cluster_size = 16;
  device.capture_keeps_attributes = true;
  device.has_conditional_nodes = true;
  device.captures_stream_values = true;
  device.highest_priority = -5;
  device.has_launch_priority = true;
  device.has_cluster_scheduling = true;
  device.has_dependent_launch = true;
  device.has_completion_event = true;
  device.has_shared_carveout = true;
  device.mem_sync_domains = 4;
  device.max_window_bytes = 128 * mib;
  device.max_persisting_l2_bytes = 32'768'000;
  return {vendor::nvidia, device, 2048, 32, 228 * kib};
}

device_model cdna3() {
  auto device = common_capabilities();
  device.name = "CPU playing cdna3";
  device.architecture = "cdna3";
  device.matrix = matrix_instructions::mfma;
  device.has_fast_f64_mma = true;
  device.chiplets = 2;
  device.warp_size = 64;
  device.l2_bytes = 4 * mib;
  device.memory_bytes_per_clock = 8.3;
  device.max_block = {1024, 1024, 1024};
  device.max_threads_per_dimension = std::numeric_limits<std::uint32_t>::max();
  device.default_shared_bytes = 64 * kib;
  device.max_shared_bytes = 64 * kib;
  device.streams_share_queues = true;
  device.highest_priority = -1;
  device.lowest_priority = 1;
  return {vendor::amd, device, 2048, 32, 64 * kib};
}

// These two have all of their card's multiprocessors, so that a plan makes the choices that it would make there.

device_model a100() {
  device_model model = hopper();
  device_capabilities& device = model.capabilities;
  device.name = "CPU playing a100";
  device.architecture = "ampere";
  device.multiprocessors = 108;
  device.l2_bytes = 40 * mib;
  device.max_shared_bytes = 163 * kib;
  device.max_cluster_size = device.mem_sync_domains = 1;
  device.has_cluster_scheduling = device.has_dependent_launch = false;
  device.max_persisting_l2_bytes = 30 * mib;
  return {vendor::nvidia, device, 2048, 32, 164 * kib};
}

device_model mi300x() {
  device_model model = cdna3();
  model.capabilities.name = "CPU playing mi300x";
  model.capabilities.multiprocessors = 304;
  model.capabilities.chiplets = 8;
  return model;
}

const device_model* choose_model() {
  const char* setting = std::getenv("GANTRY_HOST_DEVICE");
  std::string name = setting != nullptr ? setting : "";
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  const std::map<std::string, device_model (*)()> models{
      {"", hopper}, {"hopper", hopper}, {"cdna3", cdna3}, {"a100", a100}, {"mi300x", mi300x}};
  if (!models.contains(name)) return nullptr;
  // Never freed, like all of this runtime's state, so that handles of static lifetime may outlive main.
  const auto* const chosen = new device_model(models.at(name)());
  warpSize = chosen->capabilities.warp_size;  // NOLINT(clang-analyzer-core.uninitialized.*): it has an initialiser
  return chosen;
}

thread_local int selected_device = 0;
/// What a program can set and read back. A CPU has no use for any of it.
struct device_settings {
  std::array<std::atomic<std::size_t>, hipLimitPersistingL2CacheSize + 1> limits{};
  std::atomic<unsigned> flags = 0;
  std::atomic<hipFuncCache_t> cache = hipFuncCachePreferNone;
  std::atomic<bool> reaches_peer = false;
  std::atomic<std::uint64_t> resets = 0;
};

std::array<device_settings, device_count> settings_of_devices;

device_settings& settings() { return settings_of_devices.at(selected_device); }

hipError_t set_peer_access(int peer, bool is_wanted, hipError_t if_unchanged) {
  if (const auto status = require_device(peer)) return status;
  if (peer == selected_device) return fail(hipErrorInvalidDevice);
  return settings().reaches_peer.exchange(is_wanted) != is_wanted ? hipSuccess : fail(if_unchanged);
}

}  // namespace

const device_model* find_model() {
  static const device_model* const chosen = choose_model();
  return chosen;
}

int current_device() { return selected_device; }

hipError_t require_device(int ordinal) {
  if (find_model() == nullptr) return fail(hipErrorNoDevice);
  return ordinal >= 0 && ordinal < device_count ? hipSuccess : fail(hipErrorInvalidDevice);
}

std::uint64_t current_context() { return settings().resets + 1; }

}  // namespace gantry::detail::host

using namespace gantry::detail::host;

hipError_t hipGetDeviceCount(int* count) {
  *count = find_model() != nullptr ? device_count : 0;
  return *count > 0 ? hipSuccess : fail(hipErrorNoDevice);
}

hipError_t hipGetDevice(int* ordinal) {
  if (const auto injected = injected_failure()) return injected;
  *ordinal = selected_device;
  return find_model() != nullptr ? hipSuccess : fail(hipErrorNoDevice);
}

hipError_t hipSetDevice(int ordinal) {
  if (const auto injected = injected_failure()) return injected;
  if (const auto status = require_device(ordinal)) return status;
  selected_device = ordinal;
  return hipSuccess;
}

// It undoes opt-ins and limits, and ends pools. Unlike a GPU's, it leaves memory and streams to their owners.
hipError_t hipDeviceReset() {
  if (const auto status = hipDeviceSynchronize()) return status;
  for (auto& limit : settings().limits) limit = 0;
  settings().flags = 0;
  settings().reaches_peer = false;
  ++settings().resets;
  return hipSuccess;
}

hipError_t hipGetDeviceFlags(unsigned* flags) {
  if (const auto injected = injected_failure()) return injected;
  *flags = settings().flags;
  return hipSuccess;
}

hipError_t hipSetDeviceFlags(unsigned flags) {
  settings().flags = flags;
  return hipSuccess;
}

hipError_t hipDeviceGetCacheConfig(hipFuncCache_t* preference) {
  *preference = settings().cache;
  return hipSuccess;
}

hipError_t hipDeviceSetCacheConfig(hipFuncCache_t preference) {
  settings().cache = preference;
  return hipSuccess;
}

hipError_t hipDeviceGetLimit(std::size_t* value, hipLimit_t limit) {
  if (const auto injected = injected_failure()) return injected;
  *value = limit == hipLimitStackSize ? stack_bytes : settings().limits.at(limit).load();
  return hipSuccess;
}

hipError_t hipDeviceSetLimit(hipLimit_t limit, std::size_t value) {
  if (const auto injected = injected_failure()) return injected;
  const device_model* device = find_model();
  if (device == nullptr) return fail(hipErrorNoDevice);
  // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it does not see the default member initialiser
  const bool exceeds_l2 = std::cmp_greater(value, device->capabilities.max_persisting_l2_bytes);
  if (limit == hipLimitStackSize ? value > stack_bytes : limit == hipLimitPersistingL2CacheSize && exceeds_l2)
    return fail(hipErrorInvalidValue);
  settings().limits.at(limit) = value;
  return hipSuccess;
}

hipError_t hipDeviceCanAccessPeer(int* can_access, int ordinal, int peer) {
  *can_access = ordinal != peer ? 1 : 0;
  if (const auto status = require_device(ordinal)) return status;
  return require_device(peer);
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  return flags == 0 ? set_peer_access(peer, true, hipErrorPeerAccessAlreadyEnabled) : fail(hipErrorInvalidValue);
}

hipError_t hipDeviceDisablePeerAccess(int peer) { return set_peer_access(peer, false, hipErrorPeerAccessNotEnabled); }

hipError_t hipCtxResetPersistingL2Cache() { return hipSuccess; }  // No line persists in a CPU's cache.
