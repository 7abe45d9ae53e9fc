#pragma once

#include <gantry/core/detail/native_conversions.hpp>

#include <concepts>
#include <type_traits>

namespace gantry::detail {

template <data_type Type>
struct small_float {
  using code_type = std::conditional_t<bits_of(Type) == 16, std::uint16_t, std::uint8_t>;

  code_type bits;

  small_float() = default;

  __host__ __device__ explicit small_float(float value) noexcept
      : bits(static_cast<code_type>(narrow_to<Type>(value))) {}

  /// Rounds once, which a conversion by way of float would not.
  template <class Number>
    requires std::same_as<Number, double> || std::integral<Number>
  __host__ __device__ explicit small_float(Number value) noexcept
      : small_float(round_to_odd(static_cast<double>(value))) {}

  __host__ __device__ small_float(float value, overflow_mode overflow) noexcept
    requires(bits_of(Type) == 8 && Type != data_type::e8m0)
      : bits(static_cast<code_type>(format_of(Type).encode(value, {overflow}))) {}

  __host__ __device__ small_float(float value, e8m0_rounding rounding,
                                  overflow_mode overflow = overflow_mode::saturate) noexcept
    requires(Type == data_type::e8m0)
      : bits(static_cast<code_type>(format_of(Type).encode(value, {overflow, rounding}))) {}

  __host__ __device__ explicit operator float() const noexcept { return widen_from<Type>(bits); }

  __host__ __device__ static constexpr small_float from_bits(code_type code) noexcept {
    return std::bit_cast<small_float>(static_cast<code_type>(bits_of(Type) == 4 ? code & 0xF : code));
  }
};

}  // namespace gantry::detail
