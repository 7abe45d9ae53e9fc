// What the code that a device will run was built for. An NVIDIA GPU also runs code for older ones, which lacks the
// newer instructions. For sources that hold kernels, since only their compiler knows.
#pragma once

#include <gantry/launch/device.hpp>

#include <algorithm>
#include <string>

namespace gantry::detail {

#if defined(__CUDACC__)
/// As __CUDA_ARCH__ has it: the newest that was built and is no newer than the device.
inline int cuda_architecture_on(const device_capabilities& device) {
  const int own = 10 * std::stoi(device.architecture.substr(3));
  int newest = 0;
  for (const int built : {__CUDA_ARCH_LIST__}) newest = built <= own ? std::max(newest, built) : newest;
  return newest;
}
#endif

inline int usable_cluster_size(const device_capabilities& device) {
#if defined(__CUDACC__)
  if (cuda_architecture_on(device) < 900) return 1;
#endif
  return device.max_cluster_size;
}

}  // namespace gantry::detail
