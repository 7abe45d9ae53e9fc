// HIP's language and runtime, for the platforms that lack them. docs/porting.md says what is left out.
#pragma once

#include <hip/hip_runtime_api.h>

// Programs count on AMD's header to include these.
// NOLINTBEGIN(modernize-deprecated-headers)
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
// NOLINTEND(modernize-deprecated-headers)

#ifdef __cplusplus
#include <hip/hip_vector_types.h>
#include <gantry/platform/hip/device_functions.hpp>

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <thread>

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_KERNEL_NAME(...) __VA_ARGS__

// The parentheses keep a template's commas from the second macro.
#define hipLaunchKernelGGL(kernel, ...) GANTRY_LAUNCH_GGL((kernel), __VA_ARGS__)

#if GANTRY_COMPILES_KERNELS

// AMD has these, and CUDA does not.

template <int = 0>
__device__ unsigned __lane_id() {
  return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % warpSize;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_DEFINE_BIT_FIELDS(suffix, T)                                             \
  template <int = 0>                                                                    \
  __device__ T __bitextract_##suffix(T from, unsigned offset, unsigned width) {         \
    constexpr unsigned bits = 8 * sizeof(T);                                            \
    return from >> offset % bits & ((T{1} << width % bits) - 1);                        \
  }                                                                                     \
  template <int = 0>                                                                    \
  __device__ T __bitinsert_##suffix(T into, T field, unsigned offset, unsigned width) { \
    constexpr unsigned bits = 8 * sizeof(T);                                            \
    const T mask = ((T{1} << width % bits) - 1) << offset % bits;                       \
    return (into & ~mask) | (field << offset % bits & mask);                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

GANTRY_DEFINE_BIT_FIELDS(u32, unsigned)
GANTRY_DEFINE_BIT_FIELDS(u64, uint64_t)

#undef GANTRY_DEFINE_BIT_FIELDS

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_DEFINE_SYNONYM(name, atomic)                    \
  template <class T, class Value>                              \
  __device__ __forceinline__ T name(T* address, Value value) { \
    return atomic(address, static_cast<T>(value));             \
  }
// NOLINTEND(bugprone-macro-parentheses)

GANTRY_DEFINE_SYNONYM(atomicAddNoRet, atomicAdd)
GANTRY_DEFINE_SYNONYM(safeAtomicAdd, atomicAdd)
GANTRY_DEFINE_SYNONYM(safeAtomicMin, atomicMin)
GANTRY_DEFINE_SYNONYM(safeAtomicMax, atomicMax)
GANTRY_DEFINE_SYNONYM(unsafeAtomicAdd, atomicAdd)
GANTRY_DEFINE_SYNONYM(unsafeAtomicMin, atomicMin)
GANTRY_DEFINE_SYNONYM(unsafeAtomicMax, atomicMax)

#undef GANTRY_DEFINE_SYNONYM

#endif
#endif
