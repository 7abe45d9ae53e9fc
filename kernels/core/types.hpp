// Families of data types.
#pragma once

#include <gantry/formats.hpp>

#include <array>
#include <limits>

namespace gantry::detail {

/// The types that a tensor can have.
inline constexpr std::array all_types{
    data_type::f64,     data_type::f32,     data_type::f16,          data_type::bf16,
    data_type::f8_e5m2, data_type::f8_e4m3, data_type::f8_e5m2_fnuz, data_type::f8_e4m3_fnuz,
    data_type::e8m0,    data_type::f4_e2m1, data_type::f4_e3m0,      data_type::s32,
    data_type::s8,      data_type::u8,      data_type::s4,           data_type::u4};

/// The types that most operations compute on.
inline constexpr std::array working_types{data_type::f32, data_type::f16, data_type::bf16};

// These are Netlib's s, d, c and z; then the real two alone; and then all four with the 16-bit floats.
inline constexpr std::array blas_types{data_type::f32, data_type::f64, data_type::c32, data_type::c64};
inline constexpr std::array real_blas_types{data_type::f32, data_type::f64};
inline constexpr std::array vector_types{data_type::f32, data_type::f64, data_type::c32,
                                         data_type::c64, data_type::f16, data_type::bf16};

inline constexpr std::array scale_types{data_type::f32, data_type::f16, data_type::bf16, data_type::e8m0};
inline constexpr std::array integer_types{data_type::s32, data_type::s8, data_type::u8, data_type::s4, data_type::u4};

/// A data type as kernels carry it, together with its size, which they would otherwise work out for every element.
struct element_type {
  data_type id = data_type::undef;
  int bits = 0;

  constexpr element_type() = default;
  constexpr element_type(data_type type) : id(type), bits(bits_of(type)) {}
  constexpr operator data_type() const { return id; }

  /// This tests one bit, because ptxas would turn a chain of comparisons into a slower table of jumps.
  [[nodiscard]] constexpr bool has_bits(int power_of_two) const { return (bits & power_of_two) != 0; }

  /// Elements in 16 bytes. Not for undef, which no layout can have.
  [[nodiscard]] constexpr int per_pack() const { return 128 / bits; }  // NOLINT(clang-analyzer-core.DivideZero)
};

constexpr bool is_working(data_type type) {
  return type == data_type::f32 || type == data_type::f16 || type == data_type::bf16;
}

constexpr bool is_unsigned(data_type type) { return type == data_type::u8 || type == data_type::u4; }

constexpr bool is_integer(data_type type) {
  return is_unsigned(type) || type == data_type::s32 || type == data_type::s8 || type == data_type::s4;
}

constexpr bool is_complex(data_type type) { return type == data_type::c32 || type == data_type::c64; }

constexpr data_type real_type_of(data_type type) {
  return type == data_type::c32 ? data_type::f32 : type == data_type::c64 ? data_type::f64 : type;
}

constexpr bool is_ocp_f8(data_type type) { return type == data_type::f8_e4m3 || type == data_type::f8_e5m2; }
constexpr bool is_fnuz_f8(data_type type) { return type == data_type::f8_e4m3_fnuz || type == data_type::f8_e5m2_fnuz; }

struct integer_range {
  std::int32_t lowest, highest;
};

constexpr integer_range range_of(element_type integer) {
  const std::int32_t top = integer.has_bits(4)   ? 7
                           : integer.has_bits(8) ? 127
                                                 : std::numeric_limits<std::int32_t>::max();
  return is_unsigned(integer) ? integer_range{0, integer.has_bits(4) ? 15 : 255} : integer_range{-top - 1, top};
}

/// Returns the size of `count` elements with no gaps between them.
constexpr std::int64_t bytes_of(element_type type, std::int64_t count) {
  return type.bits == 4 ? (count + 1) / 2 : count * (type.bits / 8);
}

}  // namespace gantry::detail
