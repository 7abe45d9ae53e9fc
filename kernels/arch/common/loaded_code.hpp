// What the suite's kernels can use on a device. That depends on the code that the driver loaded as well as on the card:
// an NVIDIA GPU for which there is no code compiles the PTX of an older one, which lacks the newer instructions.
#pragma once

#include <gantry/launch.hpp>

namespace gantry::detail {

/// Returns 90 for sm_90 and so on, or 0 on another vendor's device.
int loaded_cuda_architecture(const device_capabilities& device);

int usable_cluster_size(const device_capabilities& device);

/// The most blocks of a cluster among which any kernel can split one sum.
int most_splits(const device_capabilities& device);

bool has_usable_dependent_launch(const device_capabilities& device);

}  // namespace gantry::detail
