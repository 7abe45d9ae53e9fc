#pragma once

#include <gantry/platform/hip/short_float.hpp>

using __hip_bfloat16_raw = gantry::detail::host::short_float_bits<8>;
using __hip_bfloat16 = gantry::detail::host::short_float<8>;
using __hip_bfloat162 = gantry::detail::host::short_float_pair<8>;

GANTRY_DEFINE_SHORT_FLOAT(__hip_bfloat16, __hip_bfloat162, bfloat16)
