// The narrow types from their definitions: a table of every value, and rounding by a search in it.
// It shares no code with the library.
#pragma once

#include <gantry/core/data_type.hpp>

#include <cstdint>
#include <vector>

namespace gantry::test {

inline constexpr data_type small_floats[] = {data_type::f16,     data_type::bf16,         data_type::f8_e5m2,
                                             data_type::f8_e4m3, data_type::f8_e5m2_fnuz, data_type::f8_e4m3_fnuz,
                                             data_type::e8m0,    data_type::f4_e2m1,      data_type::f4_e3m0};

/// By code, for a type of 16 bits or fewer.
const std::vector<double>& values_of(data_type type);

/// What `value` should become, in any type.
double rounded(data_type type, double value, overflow_mode overflow = overflow_mode::saturate,
               e8m0_rounding rounding = e8m0_rounding::toward_zero);

/// Every value and every tie of a type of 16 bits or fewer, each with its neighbours in f32, and then the extremes.
std::vector<float> boundaries_of(data_type type);

/// Equal to the sign of 0, or both NaN.
bool is_identical(double a, double b);

}  // namespace gantry::test
