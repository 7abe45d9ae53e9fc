/* What a C program needs of HIP. On ROCm, it is the real one. */
#pragma once

#include <hip/hip_complex.h>
#include <hip/hip_runtime_api.h>
#include <hip/library_types.h>
