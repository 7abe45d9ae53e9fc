#include "platform/host/device_model.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <utility>

#include "platform/host/controls.hpp"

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
  device.warp_size = 64;
  device.l2_bytes = 4 * mib;
  device.max_block = {1024, 1024, 1024};
  device.max_threads_per_dimension = std::numeric_limits<std::uint32_t>::max();
  device.default_shared_bytes = 64 * kib;
  device.max_shared_bytes = 64 * kib;
  device.streams_share_queues = true;
  device.highest_priority = -1;
  device.lowest_priority = 1;
  return {vendor::amd, device, 2048, 32, 64 * kib};
}

const device_model* choose_model() {
  const char* setting = std::getenv("GANTRY_HOST_DEVICE");
  std::string name = setting != nullptr ? setting : "";
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  // Never freed, like all of this runtime's state, so that handles of static lifetime may outlive main.
  if (!name.empty() && name != "hopper" && name != "cdna3") return nullptr;
  const device_model chosen = name == "cdna3" ? cdna3() : hopper();
  return new device_model(chosen);
}

thread_local int selected_device = 0;
thread_local hipError_t last_error = hipSuccess;

std::atomic<int> calls_until_failure = 0;

std::array<std::atomic<std::size_t>, device_count> persisting_l2_bytes{};
std::array<std::atomic<std::uint64_t>, device_count> resets{};
std::array<std::atomic<bool>, device_count> has_faulted{};
std::atomic<const std::string*> fault_reason{nullptr};

struct error_text {
  hipError_t status;
  const char* name;
  const char* meaning;
};

const error_text& text_of(hipError_t status) {
#define GANTRY_ERROR(name, meaning) \
  error_text { name, #name, meaning }
  static constexpr std::array texts{
      GANTRY_ERROR(hipSuccess, "no error"),
      GANTRY_ERROR(hipErrorInvalidValue, "invalid argument"),
      GANTRY_ERROR(hipErrorOutOfMemory, "out of memory"),
      GANTRY_ERROR(hipErrorInvalidConfiguration, "invalid launch configuration"),
      GANTRY_ERROR(hipErrorInvalidDeviceFunction, "the address is not that of a known kernel"),
      GANTRY_ERROR(hipErrorNoDevice, "no device"),
      GANTRY_ERROR(hipErrorInvalidDevice, "invalid device ordinal"),
      GANTRY_ERROR(hipErrorNoBinaryForGpu, "the kernel has no code for this device"),
      GANTRY_ERROR(hipErrorInvalidKernelFile, "invalid kernel file"),
      GANTRY_ERROR(hipErrorInvalidResourceHandle, "invalid handle"),
      GANTRY_ERROR(hipErrorIllegalState, "not possible in the present state"),
      GANTRY_ERROR(hipErrorNotReady, "not finished yet"),
      GANTRY_ERROR(hipErrorLaunchFailure, "a kernel failed"),
      GANTRY_ERROR(hipErrorCooperativeLaunchTooLarge, "too many blocks for a cooperative launch"),
      GANTRY_ERROR(hipErrorNotSupported, "not supported"),
      GANTRY_ERROR(hipErrorStreamCaptureUnsupported, "not permitted during capture"),
      GANTRY_ERROR(hipErrorStreamCaptureInvalidated, "an earlier error spoiled the capture"),
      GANTRY_ERROR(hipErrorStreamCaptureUnjoined, "a stream that joined the capture was not joined back"),
      GANTRY_ERROR(hipErrorCapturedEvent, "the event was last recorded during capture"),
      GANTRY_ERROR(hipErrorInvalidClusterSize, "invalid cluster size"),
  };
#undef GANTRY_ERROR
  static constexpr error_text unknown{hipErrorInvalidValue, "hipErrorUnknown", "unknown error"};
  const auto* found = std::ranges::find(texts, status, &error_text::status);
  return found != texts.end() ? *found : unknown;
}

}  // namespace

const device_model* find_model() {
  static const device_model* const chosen = choose_model();
  return chosen;
}

int current_device() { return selected_device; }

std::uint64_t current_context() { return resets.at(selected_device) + 1; }

hipError_t fail(hipError_t status) {
  if (status != hipSuccess) last_error = status;
  return status;
}

void fail_call(int number) { calls_until_failure = number; }

bool is_failure_pending() { return calls_until_failure > 0; }

hipError_t injected_failure() {
  return is_failure_pending() && --calls_until_failure == 0 ? fail(hipErrorIllegalState) : hipSuccess;
}

void raise_fault(int device, const std::string& reason) {
  static std::once_flag first;
  std::call_once(first, [&] { fault_reason = new std::string(reason); });
  has_faulted.at(device) = true;
}

hipError_t fault_status(int device) { return has_faulted.at(device) ? fail(hipErrorLaunchFailure) : hipSuccess; }

}  // namespace gantry::detail::host

using namespace gantry::detail::host;

const char* hipGetErrorName(hipError_t status) { return text_of(status).name; }

const char* hipGetErrorString(hipError_t status) {
  const std::string* reason = fault_reason;
  return status == hipErrorLaunchFailure && reason != nullptr ? reason->c_str() : text_of(status).meaning;
}

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }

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
  if (find_model() == nullptr) return fail(hipErrorNoDevice);
  if (ordinal < 0 || ordinal >= device_count) return fail(hipErrorInvalidDevice);
  selected_device = ordinal;
  return hipSuccess;
}

// It undoes opt-ins and limits, and ends pools. Unlike a GPU's, it leaves memory and streams to their owners.
hipError_t hipDeviceReset() {
  if (const auto status = hipDeviceSynchronize()) return status;
  persisting_l2_bytes.at(selected_device) = 0;
  ++resets.at(selected_device);
  return hipSuccess;
}

hipError_t hipGetDeviceFlags(unsigned* flags) {
  if (const auto injected = injected_failure()) return injected;
  *flags = 0;
  return hipSuccess;
}

hipError_t hipDeviceGetLimit(std::size_t* value, hipLimit_t /*limit*/) {
  if (const auto injected = injected_failure()) return injected;
  *value = persisting_l2_bytes.at(selected_device);
  return hipSuccess;
}

hipError_t hipDeviceSetLimit(hipLimit_t /*limit*/, std::size_t value) {
  if (const auto injected = injected_failure()) return injected;
  const device_model* device = find_model();
  if (device == nullptr) return fail(hipErrorNoDevice);
  // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it does not see the default member initialiser
  if (std::cmp_greater(value, device->capabilities.max_persisting_l2_bytes)) return fail(hipErrorInvalidValue);
  persisting_l2_bytes.at(selected_device) = value;
  return hipSuccess;
}

hipError_t hipCtxResetPersistingL2Cache() { return hipSuccess; }  // No line persists in a CPU's cache.
