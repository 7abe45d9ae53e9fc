#pragma once

#include <gantry/platform/hip.hpp>

#include <cmath>

namespace gantry::detail {

/// Unlike fmaxf, it lets a NaN through.
__device__ __forceinline__ float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || std::isnan(a) ? a : b;
#endif
}

}  // namespace gantry::detail
