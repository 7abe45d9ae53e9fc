#pragma once

#include <hip/hip_runtime.h>

#include <gantry/platform/hip/cooperative_groups.hpp>
