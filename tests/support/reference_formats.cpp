#include "tests/support/reference_formats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "tests/support/guarded_array.hpp"

namespace gantry::test {
namespace {

using enum data_type;

struct definition {
  std::vector<double> values;  ///< By code.
  std::vector<double> ladder;  ///< The finite magnitudes, and then the one that would come next.
};

/// Codes from `finite_codes` up to the sign bit are an infinity, if `has_infinity`, and then NaNs.
definition signed_float(int bits, int mantissa_bits, int bias, int finite_codes, bool has_infinity = false) {
  definition made;
  for (int code = 0; code <= finite_codes; ++code) {
    const int exponent = code >> mantissa_bits, fraction = code % (1 << mantissa_bits);
    made.ladder.push_back(
        std::ldexp(fraction + (exponent > 0 ? 1 << mantissa_bits : 0), std::max(exponent, 1) - bias - mantissa_bits));
  }
  for (const double sign : {1, -1}) {
    for (int code = 0; code < 1 << (bits - 1); ++code) {
      made.values.push_back(sign * (code < finite_codes                    ? made.ladder[code]
                                    : code == finite_codes && has_infinity ? infinity
                                                                           : nan));
    }
  }
  return made;
}

bool is_fnuz(data_type type) { return type == f8_e4m3_fnuz || type == f8_e5m2_fnuz; }

definition defined(data_type type) {
  if (type == f16) return signed_float(16, 10, 15, 0x7C00, true);
  if (type == bf16) return signed_float(16, 7, 127, 0x7F80, true);
  if (type == f8_e5m2) return signed_float(8, 2, 15, 0x7C, true);
  if (type == f8_e4m3) return signed_float(8, 3, 7, 0x7F);
  if (type == f4_e2m1) return signed_float(4, 1, 1, 8);
  if (type == f4_e3m0) return signed_float(4, 0, 3, 8);
  definition made;
  if (is_fnuz(type)) {
    made = type == f8_e4m3_fnuz ? signed_float(8, 3, 8, 0x80) : signed_float(8, 2, 16, 0x80);
    made.values[0x80] = nan;
  } else if (type == e8m0) {
    for (int code = 0; code < 256; ++code) made.ladder.push_back(std::ldexp(1, code - 127));
    made.values = made.ladder;
    made.values.back() = nan;
  } else {
    const int codes = 1 << bits_of(type);
    for (int code = 0; code < codes; ++code)
      made.values.push_back((type == s8 || type == s4) && code >= codes / 2 ? code - codes : code);
    for (int magnitude = 0; magnitude <= codes; ++magnitude) made.ladder.push_back(magnitude);
  }
  return made;
}

const definition& definition_of(data_type type) {
  static std::map<data_type, definition> known;
  if (!known.contains(type)) known[type] = defined(type);
  return known[type];
}

double rounded_integer(double value, double lowest, double highest) {
  return std::isnan(value) ? 0 : std::clamp(std::nearbyint(value), lowest, highest) + 0.0;
}

}  // namespace

const std::vector<double>& values_of(data_type type) { return definition_of(type).values; }

double rounded(data_type type, double value, overflow_mode overflow, e8m0_rounding rounding) {
  if (type == f64) return value;
  if (type == f32) return static_cast<float>(value);
  if (type == s32) return rounded_integer(value, -0x1p31, 0x1p31 - 1);
  if (type == s8 || type == s4) return rounded_integer(value, type == s8 ? -128 : -8, type == s8 ? 127 : 7);
  if (type == u8 || type == u4) return rounded_integer(value, 0, type == u8 ? 255 : 15);

  const std::vector<double>& ladder = definition_of(type).ladder;
  const double largest = ladder[ladder.size() - 2],
               magnitude = std::clamp(std::abs(value), ladder.front(), ladder.back());
  if (std::isnan(value)) return bits_of(type) == 4 ? std::copysign(largest, value) : nan;
  const auto above = std::ranges::lower_bound(ladder, magnitude), below = *above == magnitude ? above : above - 1;
  const double tie = (*below + *above) / 2;
  const bool saturates = bits_of(type) == 4 || (bits_of(type) == 8 && overflow == overflow_mode::saturate);

  if (type == e8m0) {
    const bool goes_up = rounding == e8m0_rounding::up || (rounding == e8m0_rounding::nearest && magnitude >= tie);
    const double chosen = goes_up ? *above : *below;
    return std::isinf(value) || (chosen > largest && !saturates) ? nan : std::min(chosen, largest);
  }
  double chosen = magnitude > tie || (magnitude == tie && (above - ladder.begin()) % 2 == 0) ? *above : *below;
  if (chosen > largest) chosen = saturates ? largest : type == f8_e4m3 || is_fnuz(type) ? nan : infinity;
  return chosen == 0 && is_fnuz(type) ? 0 : std::copysign(chosen, value);
}

std::vector<float> boundaries_of(data_type type) {
  std::vector<float> inputs;
  const auto add = [&](double exact) {
    const auto middle = static_cast<float>(exact);
    for (const float x : {std::nextafter(middle, 0.0f), middle, std::nextafter(middle, INFINITY)})
      inputs.insert(inputs.end(), {x, -x});
  };
  const std::vector<double>& ladder = definition_of(type).ladder;
  for (std::size_t i = 0; i + 1 < ladder.size(); ++i) {
    add(ladder[i]);
    add((ladder[i] + ladder[i + 1]) / 2);
  }
  for (const double extreme : {0.0, 1e-10, ladder.back(), 1e30, infinity}) add(extreme);
  for (const std::uint32_t bits : {0x7F80'0001u, 0x7FC0'0000u}) inputs.push_back(std::bit_cast<float>(bits));
  return inputs;
}

bool is_identical(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

}  // namespace gantry::test
