// The host platform: the part of HIP that Gantry uses, on the CPU. Any C++ compiler compiles its kernels.
#pragma once

#include <gantry/platform/host/api.hpp>
#include <gantry/platform/host/atomics.hpp>
#include <gantry/platform/host/builtins.hpp>
#include <gantry/platform/host/math.hpp>
#include <gantry/platform/host/signature.hpp>
#include <gantry/platform/host/types.hpp>

#define GANTRY_COMPILES_KERNELS 1
