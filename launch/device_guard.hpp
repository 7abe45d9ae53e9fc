#pragma once

#include <gantry/launch/device.hpp>
#include <gantry/launch/error.hpp>

namespace gantry::detail {

/// Makes a device current for as long as it lives. On a machine with one, it asks the runtime nothing.
class device_guard {
 public:
  explicit device_guard(int device) {
    const int current = current_device();
    if (current == device) return;
    check(hipSetDevice(device), "selecting a device");
    previous_ = current;
  }

  device_guard(const device_guard&) = delete;
  device_guard& operator=(const device_guard&) = delete;

  ~device_guard() {
    if (previous_ >= 0) static_cast<void>(hipSetDevice(previous_));
  }

 private:
  int previous_ = -1;
};

}  // namespace gantry::detail
