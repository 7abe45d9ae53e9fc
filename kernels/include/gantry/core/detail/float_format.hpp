// One description of a float of 16 bits or fewer, from which all of their conversions follow.
#pragma once

#include <gantry/core/data_type.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace gantry::detail {

/// Which codes are not plain numbers.
enum class special_codes {
  ieee,           ///< The top exponent holds the infinities and the NaNs.
  top_is_nan,     ///< Only the top code of each sign is NaN.
  unsigned_zero,  ///< The code of -0 is the one NaN.
  none,
  exponent_only,  ///< No sign, no zero and no subnormals. The top code is NaN.
};

struct rounding_rules {
  overflow_mode overflow = overflow_mode::saturate;
  e8m0_rounding e8m0 = e8m0_rounding::toward_zero;
};

struct float_format {
  int exponent_bits, mantissa_bits, bias;
  special_codes specials;

  [[nodiscard]] constexpr std::uint32_t sign_bit() const { return 1u << (exponent_bits + mantissa_bits); }

  [[nodiscard]] constexpr std::uint32_t largest_code() const {
    if (specials == special_codes::ieee) return sign_bit() - (1u << mantissa_bits) - 1;
    return sign_bit() - (specials == special_codes::top_is_nan || specials == special_codes::exponent_only ? 2 : 1);
  }

  [[nodiscard]] constexpr float decode(std::uint32_t code) const {
    const std::uint32_t sign = (code & sign_bit()) != 0 ? f32_sign : 0, magnitude = code & (sign_bit() - 1);
    if (specials == special_codes::unsigned_zero && code == sign_bit()) return std::bit_cast<float>(f32_nan);
    if (magnitude > largest_code()) {
      const bool is_infinite = specials == special_codes::ieee && magnitude == largest_code() + 1;
      return std::bit_cast<float>(is_infinite ? sign | f32_infinity : f32_nan);
    }
    if (specials == special_codes::exponent_only) return std::bit_cast<float>(code == 0 ? f32_one_half : code << 23);

    const std::uint32_t placed = magnitude << dropped_bits();
    if (magnitude >> mantissa_bits != 0 || bias == 127) {
      return std::bit_cast<float>(sign | (placed + ((127 - bias) << 23)));
    }
    const auto smallest = std::bit_cast<float>((128 - bias - mantissa_bits) << 23);
    return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * smallest));
  }

  /// Rounds to nearest, and ties to the even code. Only 8-bit formats have a choice on overflow.
  [[nodiscard]] constexpr std::uint32_t encode(float value, rounding_rules rules = {}) const {
    const auto f32 = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t sign = f32 >= f32_sign ? sign_bit() : 0, magnitude = f32 & ~f32_sign;
    if (specials == special_codes::exponent_only) return encode_exponent(magnitude, rules);

    const bool saturates =
        specials == special_codes::none || (sign_bit() == 0x80 && rules.overflow == overflow_mode::saturate);
    const std::uint32_t code = std::min(round(magnitude), largest_code() + (saturates ? 0 : 1));
    if (magnitude > f32_infinity && specials != special_codes::none) return nan_code();
    // The code after the largest is infinity, or else NaN.
    return specials == special_codes::unsigned_zero && code == 0 ? 0 : sign | code;
  }

 private:
  static constexpr std::uint32_t f32_sign = 0x8000'0000, f32_infinity = 0x7F80'0000, f32_nan = 0x7FC0'0000;
  static constexpr std::uint32_t f32_hidden_one = 0x80'0000, f32_one_half = f32_hidden_one / 2;

  [[nodiscard]] constexpr int dropped_bits() const { return 23 - mantissa_bits; }

  [[nodiscard]] constexpr std::uint32_t nan_code() const {
    return specials == special_codes::unsigned_zero ? sign_bit() : sign_bit() - 1;
  }

  /// Rounds as if the exponent had no upper limit.
  [[nodiscard]] constexpr std::uint32_t round(std::uint32_t magnitude) const {
    // A carry out of the mantissa goes into the exponent, as it should.
    const std::uint32_t rebiased = magnitude - ((127 - bias) << 23), is_odd = rebiased >> dropped_bits() & 1;
    const std::uint32_t normal = (rebiased + (1u << (dropped_bits() - 1)) - 1 + is_odd) >> dropped_bits();

    // Subnormals are evenly spaced. So are the floats after `anchor`, and by the same step: the addition rounds.
    const std::uint32_t smallest_normal = (128 - bias) << 23, anchor = smallest_normal + (dropped_bits() << 23);
    const float sum = std::bit_cast<float>(magnitude) + std::bit_cast<float>(anchor);
    return magnitude >= smallest_normal || bias == 127 ? normal : std::bit_cast<std::uint32_t>(sum) - anchor;
  }

  [[nodiscard]] constexpr std::uint32_t encode_exponent(std::uint32_t magnitude, rounding_rules rules) const {
    if (magnitude >= f32_infinity) return nan_code();
    // Code 0 is 2^-127, which f32 holds as a subnormal: half way up its first binade.
    const bool is_normal = magnitude >= f32_hidden_one;
    const std::uint32_t power = is_normal ? magnitude & f32_infinity : f32_one_half;
    const std::uint32_t tie = power + (is_normal ? f32_one_half : f32_one_half / 2);
    const bool goes_up =
        rules.e8m0 == e8m0_rounding::up ? magnitude > power : rules.e8m0 == e8m0_rounding::nearest && magnitude >= tie;
    const std::uint32_t code = (magnitude >> 23) + (goes_up ? 1 : 0);
    return code > largest_code() && rules.overflow == overflow_mode::saturate ? largest_code() : code;
  }
};

/// Describes one of the floats of 16 bits or fewer.
constexpr float_format format_of(data_type type) {
  switch (type) {
    case data_type::f16: return {5, 10, 15, special_codes::ieee};
    case data_type::bf16: return {8, 7, 127, special_codes::ieee};
    case data_type::f8_e5m2: return {5, 2, 15, special_codes::ieee};
    case data_type::f8_e4m3: return {4, 3, 7, special_codes::top_is_nan};
    case data_type::f8_e5m2_fnuz: return {5, 2, 16, special_codes::unsigned_zero};
    case data_type::f8_e4m3_fnuz: return {4, 3, 8, special_codes::unsigned_zero};
    case data_type::f4_e2m1: return {2, 1, 1, special_codes::none};
    case data_type::f4_e3m0: return {3, 0, 3, special_codes::none};
    default: return {8, 0, 127, special_codes::exponent_only};
  }
}

/// Returns a float that any narrower format rounds just as it would round `value`. If it is inexact, its last bit is
/// set.
constexpr float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || value != value) return nearest;  // NOLINT(misc-redundant-expression): a NaN
  const bool is_too_far = value > 0 ? nearest > value : nearest < value;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - (is_too_far ? 1 : 0)) | 1);
}

}  // namespace gantry::detail
