/// \file
/// Number formats, for host and device.
#pragma once

#include <gantry/core/data_type.hpp>
#include <gantry/core/detail/small_float.hpp>

#include <cstdint>

namespace gantry {

// Each converts explicitly from and to float, and has `.bits` and `from_bits()`. It rounds once, to nearest even.
using f16 = detail::small_float<data_type::f16>;
using bf16 = detail::small_float<data_type::bf16>;

// These saturate, unless they are given an overflow_mode: `f8_e4m3(x, overflow_mode::non_finite)`.
using f8_e5m2 = detail::small_float<data_type::f8_e5m2>;
using f8_e4m3 = detail::small_float<data_type::f8_e4m3>;
using f8_e5m2_fnuz = detail::small_float<data_type::f8_e5m2_fnuz>;
using f8_e4m3_fnuz = detail::small_float<data_type::f8_e4m3_fnuz>;

/// A power of two. It rounds toward zero, unless it is given an e8m0_rounding.
using e8m0 = detail::small_float<data_type::e8m0>;

// One value, in the low half of a byte. A tensor packs two to a byte, so an array of these is not one.
using f4_e2m1 = detail::small_float<data_type::f4_e2m1>;
using f4_e3m0 = detail::small_float<data_type::f4_e3m0>;

template <class T>
inline constexpr data_type data_type_of = data_type::undef;
template <class T>
inline constexpr data_type data_type_of<const T> = data_type_of<T>;
template <data_type Type>
inline constexpr data_type data_type_of<detail::small_float<Type>> = Type;
template <>
inline constexpr data_type data_type_of<double> = data_type::f64;
template <>
inline constexpr data_type data_type_of<float> = data_type::f32;
template <>
inline constexpr data_type data_type_of<std::int32_t> = data_type::s32;
template <>
inline constexpr data_type data_type_of<std::int8_t> = data_type::s8;
template <>
inline constexpr data_type data_type_of<std::uint8_t> = data_type::u8;

/// A type whose arrays are tensors. 4-bit tensors are given as `std::byte*` or `void*`, beside a layout.
template <class T>
concept element = bits_of(data_type_of<T>) >= 8;

}  // namespace gantry
