#pragma once

#include <gantry/launch/device.hpp>

namespace gantry::detail {

/// The most blocks of a cluster among which any of this build's kernels can split one sum on that device.
int most_splits(const device_capabilities& device);

}  // namespace gantry::detail
