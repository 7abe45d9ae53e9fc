// Number formats, for host and device.
#pragma once

#include <gantry/core/detail/small_float.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>

namespace gantry {

/// The values are oneDNN's.
enum class data_type { undef = 0, f16 = 1, bf16 = 2, f32 = 3 };

// Each is explicit from and to float, with `.bits` and `from_bits()`. They round once, to nearest even.
using f16 = detail::small_float<5, 10>;
using bf16 = detail::small_float<8, 7>;

template <class T>
inline constexpr data_type data_type_of = data_type::undef;
template <class T>
inline constexpr data_type data_type_of<const T> = data_type_of<T>;
template <>
inline constexpr data_type data_type_of<f16> = data_type::f16;
template <>
inline constexpr data_type data_type_of<bf16> = data_type::bf16;
template <>
inline constexpr data_type data_type_of<float> = data_type::f32;

template <class T>
concept element = data_type_of<T> != data_type::undef;

constexpr std::string_view name_of(data_type type) noexcept {
  switch (type) {
    case data_type::f16: return "f16";
    case data_type::bf16: return "bf16";
    case data_type::f32: return "f32";
    default: return "undef";
  }
}

constexpr int bits_of(data_type type) noexcept {
  switch (type) {
    case data_type::f16:
    case data_type::bf16: return 16;
    case data_type::f32: return 32;
    default: return 0;
  }
}

}  // namespace gantry
