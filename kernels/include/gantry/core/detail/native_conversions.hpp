// Part of the primitive layer: the conversions that the compiler's target does in hardware, to the same bits.
#pragma once

#include <gantry/platform/hip.hpp>

#include <cstdint>

namespace gantry::detail {

template <int ExponentBits, int MantissaBits>
struct native_conversions {
  static constexpr bool can_narrow = false, can_widen = false;
};

#if defined(__CUDA_ARCH__)

template <>
struct native_conversions<5, 10> {
  static constexpr bool can_narrow = true, can_widen = true;

  __device__ static std::uint16_t narrow(float value) {
    std::uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }

  __device__ static float widen(std::uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

template <>
struct native_conversions<8, 7> {
  static constexpr bool can_narrow = __CUDA_ARCH__ >= 800, can_widen = false;

  __device__ static std::uint16_t narrow(float value) {
    std::uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
};

#elif defined(__HIP_DEVICE_COMPILE__)

template <>
struct native_conversions<5, 10> {
  static constexpr bool can_narrow = true, can_widen = true;

  __device__ static std::uint16_t narrow(float value) { return __builtin_bit_cast(std::uint16_t, _Float16(value)); }
  __device__ static float widen(std::uint16_t bits) { return __builtin_bit_cast(_Float16, bits); }
};

#endif

}  // namespace gantry::detail
