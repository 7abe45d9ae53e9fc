// A program that includes this links gantry::hipblas, or gives gantry-hipcc -lhipblas.
#pragma once

#include <gantry/hipblas.h>
#include <hip/hip_complex.h>
#include <hip/hip_runtime_api.h>
