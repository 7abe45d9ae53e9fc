// On ROCm, HIP is the real one.
#pragma once

#include <hip/hip_runtime.h>

#include <gantry/platform/opaque_signature.hpp>

#ifdef __HIP__
#define GANTRY_COMPILES_KERNELS 1
#else
#define GANTRY_COMPILES_KERNELS 0
#endif
