#pragma once

#include <hip/hip_runtime.h>

#include <gantry/platform/hip/bf16.hpp>
