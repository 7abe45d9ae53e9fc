#include <gantry/launch/device.hpp>

#include <atomic>
#include <mutex>
#include <vector>

#include "launch/core/insist.hpp"
#include "launch/core/message.hpp"
#include "launch/core/reporting.hpp"
#include "platform/services.hpp"

namespace gantry {
namespace {

void require_device(int device) {
  if (device >= 0 && device < device_count()) return;
  detail::refuse(errc::invalid_argument, "device = ", device, " does not exist; use 0 to ", device_count() - 1);
}

}  // namespace

int device_count() {
  static const int count = [] {
    int found = 0;
    check(hipGetDeviceCount(&found), "counting devices");
    check(found > 0 ? hipSuccess : hipErrorNoDevice, "counting devices");
    return found;
  }();
  return count;
}

int current_device() {
  int device = 0;
  if (device_count() > 1) check(hipGetDevice(&device), "asking for the current device");
  return device;
}

[[gnu::cold, gnu::noinline]] void scoped_device::enter(int device, int current) {
  require_device(device);
  check(hipSetDevice(device), "selecting a device");
  previous_ = current;
}

[[gnu::cold, gnu::noinline]] void scoped_device::leave() const noexcept {
  detail::insist([this] { return hipSetDevice(previous_); });
}

const device_capabilities& capabilities(int device) {
  require_device(device);

  struct slot {
    std::mutex mutex;
    std::atomic<bool> is_filled = false;
    device_capabilities value;
  };
  static auto& slots = *new std::vector<slot>(device_count());  // Never freed: static objects may use it at exit.

  slot& own = slots[device];
  if (own.is_filled.load(std::memory_order_acquire)) return own.value;
  const std::scoped_lock lock(own.mutex);
  if (!own.is_filled) {
    const scoped_device on_device(device);
    check(detail::platform::describe_device(device, own.value), "querying a device");
    own.value.ordinal = device;
    // An emulator passes for the card that it plays.
    own.value.is_emulated |= detail::is_switched_on("GANTRY_EMULATED");
    own.is_filled = true;
  }
  return own.value;
}

}  // namespace gantry
