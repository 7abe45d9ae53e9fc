#pragma once

#include <gantry/launch/stream.hpp>
#include <gantry/platform/capabilities.hpp>

namespace gantry {

/// At least 1: with no device, this and everything that needs one throws errc::no_device.
int device_count();

int current_device();

/// Queried once a device, and valid for the life of the process.
const device_capabilities& capabilities(int device);

/// Those of the current device or, inside a gantry::scoped_partition, of that part of it.
const device_capabilities& capabilities();

/// Those of the stream's device or, if it was made from a partition, of that part of it.
const device_capabilities& capabilities(stream_ref stream);

/// Makes a device this thread's current one, for as long as it lives.
class scoped_device {
 public:
  explicit scoped_device(int device) {
    if (const int current = current_device(); current != device) enter(device, current);
  }

  scoped_device(const scoped_device&) = delete;
  scoped_device& operator=(const scoped_device&) = delete;

  ~scoped_device() {
    if (previous_ >= 0) leave();
  }

 private:
  void enter(int device, int current);
  void leave() const noexcept;

  int previous_ = -1;
};

}  // namespace gantry
