#pragma once

#include <string_view>

namespace gantry {

/// The values are oneDNN's. Gantry adds AMD's two FNUZ floats, and the complex types, which only BLAS takes.
enum class data_type {
  undef = 0,
  f16 = 1,
  bf16 = 2,
  f32 = 3,
  s32 = 4,
  s8 = 5,
  u8 = 6,
  f64 = 7,
  f8_e5m2 = 9,
  f8_e4m3 = 10,
  s4 = 11,
  u4 = 12,
  e8m0 = 13,
  f4_e2m1 = 14,
  f4_e3m0 = 15,
  f8_e5m2_fnuz = 256,
  f8_e4m3_fnuz = 257,
  c32 = 512,  ///< std::complex<float>
  c64 = 513,  ///< std::complex<double>
};

/// What a value becomes if it is too large for an 8-bit float. It either saturates, or becomes infinity or NaN.
enum class overflow_mode { saturate, non_finite };

/// How a value is rounded to one of the powers of two that e8m0 holds. With `nearest`, a tie goes up.
enum class e8m0_rounding { toward_zero, nearest, up };

constexpr std::string_view name_of(data_type type) noexcept {
  switch (type) {
    case data_type::f64: return "f64";
    case data_type::f32: return "f32";
    case data_type::f16: return "f16";
    case data_type::bf16: return "bf16";
    case data_type::f8_e5m2: return "f8_e5m2";
    case data_type::f8_e4m3: return "f8_e4m3";
    case data_type::f8_e5m2_fnuz: return "f8_e5m2_fnuz";
    case data_type::f8_e4m3_fnuz: return "f8_e4m3_fnuz";
    case data_type::e8m0: return "e8m0";
    case data_type::f4_e2m1: return "f4_e2m1";
    case data_type::f4_e3m0: return "f4_e3m0";
    case data_type::s32: return "s32";
    case data_type::s8: return "s8";
    case data_type::u8: return "u8";
    case data_type::s4: return "s4";
    case data_type::u4: return "u4";
    case data_type::c32: return "c32";
    case data_type::c64: return "c64";
    default: return "undef";
  }
}

constexpr int bits_of(data_type type) noexcept {
  switch (type) {
    case data_type::c64: return 128;
    case data_type::c32:
    case data_type::f64: return 64;
    case data_type::f32:
    case data_type::s32: return 32;
    case data_type::f16:
    case data_type::bf16: return 16;
    case data_type::f8_e5m2:
    case data_type::f8_e4m3:
    case data_type::f8_e5m2_fnuz:
    case data_type::f8_e4m3_fnuz:
    case data_type::e8m0:
    case data_type::s8:
    case data_type::u8: return 8;
    case data_type::f4_e2m1:
    case data_type::f4_e3m0:
    case data_type::s4:
    case data_type::u4: return 4;
    default: return 0;
  }
}

}  // namespace gantry
