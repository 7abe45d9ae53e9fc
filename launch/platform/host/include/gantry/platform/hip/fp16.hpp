#pragma once

#include <gantry/platform/hip/short_float.hpp>

using __half_raw = gantry::detail::host::short_float_bits<5>;
using __half = gantry::detail::host::short_float<5>;
using __half2 = gantry::detail::host::short_float_pair<5>;
using half = __half;
using half2 = __half2;

GANTRY_DEFINE_SHORT_FLOAT(__half, __half2, half)
