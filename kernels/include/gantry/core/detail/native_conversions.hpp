// The conversions that the compiler's target does in hardware, with the same bits as float_format gives. They follow
// the default rules. A NaN stays a NaN, though not always the same one.
#pragma once

#include <gantry/core/detail/float_format.hpp>
#include <gantry/platform/hip.hpp>

namespace gantry::detail {

template <data_type Type>
__host__ __device__ inline std::uint32_t narrow_to(float value) {
#if defined(__CUDA_ARCH__)
  [[maybe_unused]] std::uint16_t code;
  if constexpr (Type == data_type::f16) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
  } else if constexpr (Type == data_type::bf16 && __CUDA_ARCH__ >= 800) {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(code) : "f"(value));
  } else if constexpr (Type == data_type::f8_e4m3 && __CUDA_ARCH__ >= 890) {
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(code) : "f"(value), "f"(0.0f));
  } else if constexpr (Type == data_type::f8_e5m2 && __CUDA_ARCH__ >= 890) {
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(code) : "f"(value), "f"(0.0f));
  } else {
    code = format_of(Type).encode(value);
  }
  return code;
#else
#if defined(__HIP_DEVICE_COMPILE__)
  if constexpr (Type == data_type::f16) return __builtin_bit_cast(std::uint16_t, _Float16(value));
#endif
  return format_of(Type).encode(value);
#endif
}

template <data_type Type>
__host__ __device__ inline float widen_from(std::uint32_t code) {
  if constexpr (Type == data_type::bf16) {
    return std::bit_cast<float>(code << 16);
  } else if constexpr (Type == data_type::f8_e5m2) {  // The top half of an f16.
    return widen_from<data_type::f16>(code << 8);
#if defined(__CUDA_ARCH__)
  } else if constexpr (Type == data_type::f16) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<std::uint16_t>(code)));
    return value;
  } else if constexpr (Type == data_type::f8_e4m3 && __CUDA_ARCH__ >= 890) {
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(code) : "h"(static_cast<std::uint16_t>(code)));
    return widen_from<data_type::f16>(code);
#elif defined(__HIP_DEVICE_COMPILE__)
  } else if constexpr (Type == data_type::f16) {
    return __builtin_bit_cast(_Float16, static_cast<std::uint16_t>(code));
#endif
  } else {
    return format_of(Type).decode(code);
  }
}

}  // namespace gantry::detail
