// A library that is loaded and unloaded. It is built twice, so that two kernels with different limits lie alike.
#include <gantry/launch.hpp>

extern "C" __global__ void __launch_bounds__(GANTRY_PLUGIN_NUMBER == 1 ? 64 : 256) plugin_kernel(int* count) {
  if (threadIdx.x == 0) atomicAdd(count, GANTRY_PLUGIN_NUMBER);
}
