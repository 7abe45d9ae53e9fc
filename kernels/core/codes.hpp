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

/// Loads a run whose element i lies `offset_of(i)` elements from `base`. It does not take f64.
template <std::size_t N, class Offset>
__host__ __device__ __forceinline__ code_run<N> load_codes(const void* base, element_type type, Offset offset_of) {
  const auto load_from = [&](const auto* elements) {
    return run_of<std::uint32_t, N>([&](int i) { return elements[offset_of(i)]; });
  };
  const auto* bytes = static_cast<const std::uint8_t*>(base);
  if (type.has_bits(16)) return load_from(static_cast<const std::uint16_t*>(base));
  if (type.has_bits(8)) return load_from(bytes);
  if (type.has_bits(32)) return load_from(static_cast<const std::uint32_t*>(base));
  return run_of<std::uint32_t, N>([&](int i) { return bytes[offset_of(i) >> 1] >> (offset_of(i) & 1) * 4 & 15; });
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

/// Converts codes to floats, which is exact for every type but s32.
template <std::size_t N>
__host__ __device__ __forceinline__ std::array<float, N> widen(element_type type, const code_run<N>& codes) {
  const auto each = [&](auto decode) { return run_of<float, N>([&](int i) { return decode(codes[i]); }); };
  if (type == data_type::bf16) return each([](auto code) { return widen_from<data_type::bf16>(code); });
  if (type == data_type::f16) return each([](auto code) { return widen_from<data_type::f16>(code); });
  if (type == data_type::f32) return each([](auto code) { return std::bit_cast<float>(code); });
  if (type == data_type::e8m0) return each([](auto code) { return widen_from<data_type::e8m0>(code); });
  if (type == data_type::f8_e4m3) return each([](auto code) { return widen_from<data_type::f8_e4m3>(code); });
  if (is_integer(type)) return each([&](auto code) { return static_cast<float>(integer_of(type, code)); });
  return each([format = format_of(type)](auto code) { return format.decode(code); });
}

/// Does that in less code, but only for the 8-bit floats.
template <std::size_t N>
__host__ __device__ __forceinline__ std::array<float, N> widen_f8(element_type type, const code_run<N>& codes) {
  if (type == data_type::f8_e4m3) return widen(data_type::f8_e4m3, codes);
  return run_of<float, N>([&, format = format_of(type)](int i) { return format.decode(codes[i]); });
}

/// Does that in less code, but only for the types of scales, which include the working types.
template <std::size_t N>
__host__ __device__ __forceinline__ std::array<float, N> widen_scales(element_type type, const code_run<N>& codes) {
  if (type.has_bits(16)) return type == data_type::bf16 ? widen(data_type::bf16, codes) : widen(data_type::f16, codes);
  return type.has_bits(32) ? widen(data_type::f32, codes) : widen(data_type::e8m0, codes);
}

/// The scales of dequantised weights may also be f8_e4m3.
template <std::size_t N>
__host__ __device__ __forceinline__ std::array<float, N> widen_weight_scales(element_type type,
                                                                             const code_run<N>& codes) {
  return type == data_type::f8_e4m3 ? widen(data_type::f8_e4m3, codes) : widen_scales(type, codes);
}

/// Loads and widens in still less code, but only for the working types.
template <std::size_t N, class Offset>
__device__ __forceinline__ std::array<float, N> load_working(const void* base, element_type type, Offset offset_of) {
  if (type.has_bits(32)) return widen(data_type::f32, load_codes<N>(base, data_type::f32, offset_of));
  const code_run<N> codes = load_codes<N>(base, data_type::f16, offset_of);
  return type == data_type::bf16 ? widen(data_type::bf16, codes) : widen(data_type::f16, codes);
}

template <std::size_t N>
__host__ __device__ __forceinline__ code_run<N> narrow(element_type type, const std::array<float, N>& values,
                                                       rounding_rules rules = {}) {
  const auto each = [&](auto encode) { return run_of<std::uint32_t, N>([&](int i) { return encode(values[i]); }); };
  if (type == data_type::bf16) return each([](float value) { return narrow_to<data_type::bf16>(value); });
  if (type == data_type::f16) return each([](float value) { return narrow_to<data_type::f16>(value); });
  if (type == data_type::f32) return each([](float value) { return std::bit_cast<std::uint32_t>(value); });
  if (rules.overflow == overflow_mode::saturate) {
    if (type == data_type::f8_e4m3) return each([](float value) { return narrow_to<data_type::f8_e4m3>(value); });
    if (type == data_type::f8_e5m2) return each([](float value) { return narrow_to<data_type::f8_e5m2>(value); });
  }
  if (type == data_type::s32) return each([](float value) { return integer_code(data_type::s32, value); });
  if (is_integer(type)) return each([&](float value) { return small_integer_code(type, value); });
  return each([&, format = format_of(type)](float value) { return format.encode(value, rules); });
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
  return widen_scales(type, load_codes<1>(base, type, [&](int) { return offset; }))[0];
}

__host__ __device__ inline std::int32_t load_integer(const void* base, element_type type, std::int64_t offset) {
  return integer_of(type, load_codes<1>(base, type, [&](int) { return offset; })[0]);
}

}  // namespace gantry::detail
