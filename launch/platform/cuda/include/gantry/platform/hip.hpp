// The part of HIP that Gantry uses, named over CUDA 13.
#pragma once

#include <cuda_runtime.h>

#include <gantry/platform/hip_api.h>

#include <gantry/platform/opaque_signature.hpp>

#ifdef __CUDACC__
#define GANTRY_COMPILES_KERNELS 1

// HIP's warp functions take no mask; here the whole warp takes part. CUDA still declares the votes, and in the
// host pass the shuffles, but can no longer compile them.
#ifdef __CUDA_ARCH__
#define GANTRY_DEFINE_SHUFFLE(name)                                  \
  template <class T>                                                 \
  __device__ T name(T value, int lane_or_distance, int width = 32) { \
    return name##_sync(~0u, value, lane_or_distance, width);         \
  }
GANTRY_DEFINE_SHUFFLE(__shfl)
GANTRY_DEFINE_SHUFFLE(__shfl_up)
GANTRY_DEFINE_SHUFFLE(__shfl_down)
GANTRY_DEFINE_SHUFFLE(__shfl_xor)
#undef GANTRY_DEFINE_SHUFFLE
#endif
#define __ballot(predicate) __ballot_sync(~0u, predicate)
#define __all(predicate) __all_sync(~0u, predicate)
// libcu++ has a private type named __any. It bears being renamed, but not a macro that rewrites its constructor.
__device__ inline int gantry_any(int predicate) { return __any_sync(~0u, predicate); }
#define __any gantry_any
#else
#define GANTRY_COMPILES_KERNELS 0
#endif
