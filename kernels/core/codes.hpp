// Handles elements whose type is chosen at run time. A code is an element's bits, in the low end of a word.
//
// Most of these functions take a run of N codes, so that the branch on the type is paid for once in a run.
#pragma once

#include <cmath>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/arch/common/predicated.hpp"
#include "kernels/core/types.hpp"

namespace gantry::detail {

template <std::size_t N>
using code_run = std::array<std::uint32_t, N>;

/// Loads a run whose element i lies `offset_of(i)` elements from `base`. It takes types of 8 to 32 bits.
template <std::size_t N, class Offset>
__host__ __device__ __forceinline__ code_run<N> load_whole_codes(const void* base, element_type type,
                                                                 Offset offset_of) {
  const auto addresses = run_of<const void*, N>(
      [&](int i) { return static_cast<const std::byte*>(base) + std::int64_t{offset_of(i)} * (type.bits >> 3); });
  const auto load_as = [&]<class Code>(Code) {
    return run_of<std::uint32_t, N>([&](int i) { return *static_cast<const Code*>(addresses[i]); });
  };
  if (type.has_bits(16)) return load_as(std::uint16_t{});
  return type.has_bits(8) ? load_as(std::uint8_t{}) : load_as(std::uint32_t{});
}

/// This also takes types of 4 bits.
template <std::size_t N, class Offset>
__host__ __device__ __forceinline__ code_run<N> load_codes(const void* base, element_type type, Offset offset_of) {
  const auto offsets = run_of<decltype(offset_of(0)), N>(offset_of);
  if (!type.has_bits(4)) return load_whole_codes<N>(base, type, [&](int i) { return offsets[i]; });
  return run_of<std::uint32_t, N>(
      [&](int i) { return static_cast<const std::uint8_t*>(base)[offsets[i] >> 1] >> (offsets[i] & 1) * 4 & 15; });
}

/// Stores the first `count` codes of a run, `stride` elements apart. It takes types of 8 to 32 bits.
template <std::size_t N>
__host__ __device__ __forceinline__ void store_codes(void* base, element_type type, std::int64_t first,
                                                     std::int64_t stride, int count, const code_run<N>& codes) {
  const auto store_to = [&]<class Code>(Code* elements) {
    elements += first;
#pragma unroll
    for (int i = 0; i < static_cast<int>(N); ++i, elements += stride)
      store_if(i < count, elements, static_cast<Code>(codes[i]));
  };
  if (type.has_bits(16)) return store_to(static_cast<std::uint16_t*>(base));
  type.has_bits(32) ? store_to(static_cast<std::uint32_t*>(base)) : store_to(static_cast<std::uint8_t*>(base));
}

constexpr std::int32_t integer_of(element_type type, std::uint32_t code) {
  const int unused_bits = is_unsigned(type) ? 0 : 32 - type.bits;
  return static_cast<std::int32_t>(code << unused_bits) >> unused_bits;
}

/// Rounds to nearest even, and saturates. A NaN gives 0.
template <class Real>
__host__ __device__ __forceinline__ std::uint32_t integer_code(element_type type, Real value) {
  const auto [lowest, highest] = range_of(type);
  const bool is_inside = value > static_cast<Real>(lowest) && value < static_cast<Real>(highest);
  const std::int32_t outside = value > 0 ? highest : value < 0 ? lowest : 0;
  const std::int32_t integer = is_inside ? static_cast<std::int32_t>(std::rint(value)) : outside;
  return static_cast<std::uint32_t>(integer) & ~0u >> (32 - type.bits);
}

/// Does that for 8 bits or fewer, with no conversion instruction. Adding 1.5 times 2^23 leaves the integer in the sum's
/// low bits.
__host__ __device__ __forceinline__ std::uint32_t small_integer_code(element_type type, float value) {
  const auto [lowest, highest] = range_of(type);
  const float inside =
      std::isnan(value) ? 0 : fminf(fmaxf(value, static_cast<float>(lowest)), static_cast<float>(highest));
  return std::bit_cast<std::uint32_t>(inside + 0x1.8p23f) & ((1u << type.bits) - 1);
}

/// Does what format_of() does for the two fnuz types, in a way that shows the compiler what they have in common.
constexpr float_format fnuz_format_of(data_type type) {
  const float_format e4m3 = format_of(data_type::f8_e4m3_fnuz), e5m2 = format_of(data_type::f8_e5m2_fnuz);
  const int mantissa_bits = type == data_type::f8_e4m3_fnuz ? e4m3.mantissa_bits : e5m2.mantissa_bits;
  return {7 - mantissa_bits, mantissa_bits, 64 >> mantissa_bits, special_codes::unsigned_zero};
}

template <data_type Type, std::size_t N>
__host__ __device__ __forceinline__ std::array<float, N> widen_each(const code_run<N>& codes) {
  return run_of<float, N>([&](int i) { return widen_from<Type>(codes[i]); });
}

template <data_type Type, std::size_t N>
__host__ __device__ __forceinline__ code_run<N> narrow_each(const std::array<float, N>& values) {
  return run_of<std::uint32_t, N>([&](int i) { return narrow_to<Type>(values[i]); });
}

// These convert codes to floats, which is exact for every type but s32. Each type that one of them takes adds to the
// code of every kernel that calls it, so a kernel calls the narrowest.

template <std::size_t N>
__host__ __device__ __forceinline__ std::array<float, N> widen_working(element_type type, const code_run<N>& codes) {
  if (type.has_bits(32)) return std::bit_cast<std::array<float, N>>(codes);
  return type == data_type::bf16 ? widen_each<data_type::bf16>(codes) : widen_each<data_type::f16>(codes);
}

template <std::size_t N>
__host__ __device__ __forceinline__ std::array<float, N> widen_f8(element_type type, const code_run<N>& codes) {
  if (type == data_type::f8_e4m3) return widen_each<data_type::f8_e4m3>(codes);
  if (type == data_type::f8_e5m2) return widen_each<data_type::f8_e5m2>(codes);
  return run_of<float, N>([&, format = fnuz_format_of(type)](int i) { return format.decode(codes[i]); });
}

/// Scales have a working type, or e8m0.
template <std::size_t N>
__host__ __device__ __forceinline__ std::array<float, N> widen_scales(element_type type, const code_run<N>& codes) {
  return type.has_bits(8) ? widen_each<data_type::e8m0>(codes) : widen_working(type, codes);
}

/// The scales of dequantised weights may also be f8_e4m3.
template <std::size_t N>
__host__ __device__ __forceinline__ std::array<float, N> widen_weight_scales(element_type type,
                                                                             const code_run<N>& codes) {
  return type == data_type::f8_e4m3 ? widen_each<data_type::f8_e4m3>(codes) : widen_scales(type, codes);
}

template <std::size_t N>
__host__ __device__ __forceinline__ std::array<float, N> widen(element_type type, const code_run<N>& codes) {
  if (is_working(type) || type == data_type::e8m0 || type == data_type::f8_e4m3)
    return widen_weight_scales(type, codes);
  if (is_integer(type)) return run_of<float, N>([&](int i) { return static_cast<float>(integer_of(type, codes[i])); });
  return run_of<float, N>([&, format = format_of(type)](int i) { return format.decode(codes[i]); });
}

template <std::size_t N, class Offset>
__device__ __forceinline__ std::array<float, N> load_working(const void* base, element_type type, Offset offset_of) {
  if (type.has_bits(32)) return widen_working(data_type::f32, load_whole_codes<N>(base, data_type::f32, offset_of));
  return widen_working(type, load_whole_codes<N>(base, data_type::f16, offset_of));
}

// These round floats to codes, and are graded in the same way.

template <std::size_t N>
__host__ __device__ __forceinline__ code_run<N> narrow_working(element_type type, const std::array<float, N>& values) {
  if (type == data_type::bf16) return narrow_each<data_type::bf16>(values);
  return type == data_type::f16 ? narrow_each<data_type::f16>(values) : std::bit_cast<code_run<N>>(values);
}

/// This takes the integers and the 8-bit floats too, and saturates.
template <std::size_t N>
__host__ __device__ __forceinline__ code_run<N> narrow_output(element_type type, const std::array<float, N>& values) {
  const auto each = [&](auto encode) { return run_of<std::uint32_t, N>([&](int i) { return encode(values[i]); }); };
  if (is_working(type)) return narrow_working(type, values);
  if (type == data_type::f8_e4m3) return narrow_each<data_type::f8_e4m3>(values);
  if (type == data_type::f8_e5m2) return narrow_each<data_type::f8_e5m2>(values);
  if (type == data_type::s32) return each([](float value) { return integer_code(data_type::s32, value); });
  if (is_integer(type)) return each([&](float value) { return small_integer_code(type, value); });
  return each([format = fnuz_format_of(type)](float value) { return format.encode(value); });
}

template <std::size_t N>
__host__ __device__ __forceinline__ code_run<N> narrow(element_type type, const std::array<float, N>& values,
                                                       rounding_rules rules = {}) {
  if (is_working(type) || is_integer(type) || (is_ocp_f8(type) && rules.overflow == overflow_mode::saturate))
    return narrow_output(type, values);
  return run_of<std::uint32_t, N>([&, format = format_of(type)](int i) { return format.encode(values[i], rules); });
}

// These take one element of any type. A double holds each of them exactly.

__host__ __device__ inline std::uint64_t load_code(const void* base, element_type type, std::int64_t offset) {
  if (type == data_type::f64) return static_cast<const std::uint64_t*>(base)[offset];
  return load_codes<1>(base, type, [&](int) { return offset; })[0];
}

/// For 4 bits this rewrites the whole byte, so nobody else may be writing its other half.
__host__ __device__ inline void store_code(void* base, element_type type, std::int64_t offset, std::uint64_t code) {
  if (type == data_type::f64) {
    static_cast<std::uint64_t*>(base)[offset] = code;
  } else if (type.bits == 4) {
    std::uint8_t& byte = static_cast<std::uint8_t*>(base)[offset >> 1];
    byte = static_cast<std::uint8_t>((offset & 1) == 0 ? (byte & 0xF0) | code : (byte & 0x0F) | code << 4);
  } else {
    store_codes<1>(base, type, offset, 0, 1, {static_cast<std::uint32_t>(code)});
  }
}

__host__ __device__ inline double value_of(element_type type, std::uint64_t code) {
  if (type == data_type::f64) return std::bit_cast<double>(code);
  const auto word = static_cast<std::uint32_t>(code);
  return is_integer(type) ? static_cast<double>(integer_of(type, word)) : widen<1>(type, {word})[0];
}

__host__ __device__ inline std::uint64_t code_of(element_type type, double value, rounding_rules rules = {}) {
  if (type == data_type::f64) return std::bit_cast<std::uint64_t>(value);
  if (is_integer(type)) return integer_code(type, value);
  return narrow<1>(type, {type == data_type::f32 ? static_cast<float>(value) : round_to_odd(value)}, rules)[0];
}

__host__ __device__ inline double load_value(const void* base, element_type type, std::int64_t offset) {
  return value_of(type, load_code(base, type, offset));
}

// These load a scale and a zero point, in less code than the general functions.

__host__ __device__ inline float load_scale(const void* base, element_type type, std::int64_t offset) {
  return widen_scales(type, load_whole_codes<1>(base, type, [&](int) { return offset; }))[0];
}

__host__ __device__ inline std::int32_t load_integer(const void* base, element_type type, std::int64_t offset) {
  return integer_of(type, load_codes<1>(base, type, [&](int) { return offset; })[0]);
}

}  // namespace gantry::detail
