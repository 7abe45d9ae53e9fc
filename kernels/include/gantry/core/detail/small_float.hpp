#pragma once

#include <gantry/core/detail/native_conversions.hpp>

#include <bit>
#include <cstdint>

namespace gantry::detail {

/// A 16-bit float in IEEE 754's style: subnormals, infinities and NaNs.
template <int ExponentBits, int MantissaBits>
struct small_float {
  std::uint16_t bits;

  small_float() = default;

  __host__ __device__ explicit small_float(float value) noexcept {
    if constexpr (native::can_narrow) {
      bits = native::narrow(value);
    } else {
      bits = narrow(std::bit_cast<std::uint32_t>(value));
    }
  }

  __host__ __device__ explicit operator float() const noexcept {
    if constexpr (native::can_widen) {
      return native::widen(bits);
    } else {
      return std::bit_cast<float>(widen(bits));
    }
  }

  __host__ __device__ static constexpr small_float from_bits(std::uint16_t code) noexcept {
    return std::bit_cast<small_float>(code);
  }

 private:
  using native = native_conversions<ExponentBits, MantissaBits>;

  static constexpr int bias = (1 << (ExponentBits - 1)) - 1;
  static constexpr int dropped_bits = 23 - MantissaBits;
  static constexpr std::uint32_t infinity = ((1u << ExponentBits) - 1) << MantissaBits;
  static constexpr std::uint32_t f32_infinity = 0x7F80'0000, f32_hidden_one = 0x80'0000;

  __host__ __device__ static constexpr std::uint16_t narrow(std::uint32_t f32) {
    const std::uint32_t sign = (f32 >> 16) & 0x8000, magnitude = f32 & 0x7FFF'FFFF;
    if (magnitude > f32_infinity) return 0x7FFF;

    const bool is_normal = magnitude >= f32_hidden_one;
    const std::uint32_t significand = magnitude % f32_hidden_one + (is_normal ? f32_hidden_one : 0);
    const int exponent = (is_normal ? static_cast<int>(magnitude >> 23) : 1) - 127 + bias;

    // Below the smallest normal the exponent stays put, and more bits fall off instead.
    const int shift = dropped_bits + (exponent < 1 ? 1 - exponent : 0);
    if (shift > 24) return static_cast<std::uint16_t>(sign);
    const std::uint32_t is_odd = (significand >> shift) & 1;
    const std::uint32_t rounded = (significand + (1u << (shift - 1)) - 1 + is_odd) >> shift;

    // The hidden one, and a carry out of the rounding, each add one to the exponent field.
    const std::uint32_t code = (static_cast<std::uint32_t>(exponent < 1 ? 0 : exponent - 1) << MantissaBits) + rounded;
    return static_cast<std::uint16_t>(sign | (code < infinity ? code : infinity));
  }

  __host__ __device__ static constexpr std::uint32_t widen(std::uint32_t code) {
    if constexpr (ExponentBits == 8) {
      return code << 16;
    } else {
      const std::uint32_t sign = (code & 0x8000) << 16, magnitude = code & 0x7FFF;
      if (magnitude >= infinity) return sign | f32_infinity | (magnitude << dropped_bits);
      if (magnitude >> MantissaBits != 0) return sign | ((magnitude << dropped_bits) + ((127 - bias) << 23));
      const float smallest = 1.0f / static_cast<float>(1 << (bias - 1 + MantissaBits));
      return sign | std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * smallest);
    }
  }
};

}  // namespace gantry::detail
