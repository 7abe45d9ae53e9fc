#pragma once

#include <gantry/platform/capabilities.hpp>

namespace gantry {

/// At least 1: with no device, this and everything that needs one throws errc::no_device.
int device_count();

int current_device();

/// Queried once a device, and valid for the life of the process.
const device_capabilities& capabilities(int device = current_device());

}  // namespace gantry
