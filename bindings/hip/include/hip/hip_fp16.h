#pragma once

#include <hip/hip_runtime.h>

#include <gantry/platform/hip/fp16.hpp>
