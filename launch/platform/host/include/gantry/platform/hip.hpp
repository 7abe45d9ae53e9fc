// The host platform: HIP on the CPU. These headers are C++17, as most HIP programs are.
#pragma once

#include <gantry/platform/host/api.hpp>
#include <gantry/platform/host/atomics.hpp>
#include <gantry/platform/host/builtins.hpp>
#include <gantry/platform/host/language.hpp>
#include <gantry/platform/host/math.hpp>
#include <gantry/platform/host/signature.hpp>
#include <gantry/platform/host/types.hpp>
#include <gantry/platform/host/warp.hpp>

#define GANTRY_COMPILES_KERNELS 1
