// Single instructions that a compiler does not find by itself, each with its portable equivalent.
#pragma once

#include <gantry/formats.hpp>
#include <gantry/launch/in_kernel.hpp>

#include <bit>
#include <cmath>
#include <cstdint>

// Lets a kernel take the address of its parameter without a copy to local memory.
#if defined(__CUDACC__)
#define GANTRY_GRID_CONSTANT __grid_constant__
#else
#define GANTRY_GRID_CONSTANT
#endif

// This is for a large lambda. If it stayed a call, all that it captures would be kept in local memory.
#define GANTRY_INLINE_LAMBDA __attribute__((always_inline))

// This marks a slow path that is seldom taken. As a call, it takes no registers from the kernel's fast path, and is
// compiled once. On AMD it is inlined, because any call there costs the kernel scratch memory.
#if defined(__HIP__)
#define GANTRY_SLOW_PATH __device__ __forceinline__
#else
#define GANTRY_SLOW_PATH __device__ inline __attribute__((noinline))
#endif

#include "kernels/arch/common/arithmetic.hpp"

namespace gantry::detail {

/// Kernels use this in place of __syncthreads, which is not safe at the head of a loop on AMD.
using platform::block_sync;

#if defined(__CUDACC__)
__device__ __forceinline__ std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}
#endif

/// Returns a kernel's only parameter, so that each field is read where it is used. On AMD, Clang would otherwise load
/// all of a large parameter at the start, into more scalar registers than there are.
template <class Problem>
__device__ __forceinline__ const Problem& in_place([[maybe_unused]] const Problem* parameter) {
#if defined(__HIP_DEVICE_COMPILE__)
  return *(const Problem*)__builtin_amdgcn_kernarg_segment_ptr();  // Only this cast changes the address space.
#else
  return *parameter;
#endif
}

/// A pack is 16 aligned bytes, which is the widest access that a thread can make.
struct alignas(16) pack {
  std::uint32_t words[4];
};

struct __attribute__((aligned(8), may_alias)) half_pack {
  std::uint32_t words[2];
};

__device__ __forceinline__ pack load_pack(const void* address) {
#if defined(__CUDA_ARCH__)  // nvcc would split a memcpy into bytes.
  const uint4 loaded = *static_cast<const uint4*>(address);
  return {{loaded.x, loaded.y, loaded.z, loaded.w}};
#elif defined(__HIP_DEVICE_COMPILE__)  // Clang would cut a memcpy into pieces that suit its uses.
  using words = std::uint32_t __attribute__((ext_vector_type(4), may_alias));
  const words loaded = *static_cast<const words*>(address);
  return {{loaded.x, loaded.y, loaded.z, loaded.w}};
#else
  pack loaded;
  __builtin_memcpy(&loaded, static_cast<const pack*>(address), sizeof(pack));
  return loaded;
#endif
}

/// Asks for the address to be brought into L2, and does not wait. It does nothing except on NVIDIA.
__device__ __forceinline__ void prefetch_to_l2([[maybe_unused]] const void* address) {
#if defined(__CUDA_ARCH__)
  asm volatile("prefetch.L2 [%0];" ::"l"(address));
#endif
}

/// The store is marked as streaming, so that outputs leave the cache before anything that will be read again.
__device__ __forceinline__ void store_pack(void* address, const pack& value) {
#if defined(__CUDA_ARCH__)
  __stcs(static_cast<uint4*>(address), uint4{value.words[0], value.words[1], value.words[2], value.words[3]});
#else
  __builtin_memcpy(static_cast<pack*>(address), &value, sizeof(pack));
#endif
}

/// This is a plain store, for data that the next kernel reads.
__device__ __forceinline__ void store_pack_for_reuse(void* address, const pack& value) {
#if defined(__CUDA_ARCH__)
  *static_cast<uint4*>(address) = uint4{value.words[0], value.words[1], value.words[2], value.words[3]};
#else
  store_pack(address, value);
#endif
}

/// Stores 8 aligned bytes, and marks them as streaming.
__device__ __forceinline__ void store_word_pair(std::uint32_t* address, std::uint32_t low, std::uint32_t high) {
#if defined(__CUDA_ARCH__)
  __stcs(reinterpret_cast<uint2*>(address), uint2{low, high});
#else
  address[0] = low;
  address[1] = high;
#endif
}

/// 2^x, to 2 units in the last place. Results below 2^-126 may be 0.
__device__ __forceinline__ float fast_exp2(float x) {
#if defined(__CUDA_ARCH__)
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#elif defined(__HIP_DEVICE_COMPILE__)
  return __builtin_amdgcn_exp2f(x);
#else
  return exp2f(x);
#endif
}

/// e^x, to about 2 + |1.2 x| units in the last place.
__device__ __forceinline__ float fast_exp(float x) {
#if defined(__CUDA_ARCH__)
  return fast_exp2(x * log2_e);
#else
  return __expf(x);
#endif
}

/// 1 / x, to 1 unit in the last place. Results below 2^-126 may be 0.
__device__ __forceinline__ float fast_reciprocal(float x) {
#if defined(__CUDA_ARCH__)
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return __fdividef(1, x);
#endif
}

/// 1 / sqrt(x), to 2 units in the last place, for an x that is not subnormal.
__device__ __forceinline__ float fast_rsqrt(float x) {
#if defined(__CUDA_ARCH__)
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return rsqrtf(x);
#endif
}

/// Rounds two floats to a 16-bit format, and puts `low` in the low half of the word.
template <class T>
__device__ __forceinline__ std::uint32_t narrow_pair(float low, float high) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  std::uint32_t pair;
  if constexpr (std::is_same_v<T, bf16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
#elif defined(__HIP_DEVICE_COMPILE__)
  using floats = float __attribute__((ext_vector_type(2)));
  using halves = std::conditional_t<std::is_same_v<T, bf16>, __bf16, _Float16> __attribute__((ext_vector_type(2)));
  return std::bit_cast<std::uint32_t>(__builtin_convertvector(floats{low, high}, halves));
#else
  return T(low).bits | std::uint32_t{T(high).bits} << 16;
#endif
}

/// Computes a b + c for both 16-bit elements of each word. Where that is not one instruction, it rounds to f32 on the
/// way. That changes nothing as long as the product or the sum is exact.
template <class T>
__device__ __forceinline__ std::uint32_t fma_pairs(std::uint32_t a, std::uint32_t b, std::uint32_t c) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, bf16>) {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  } else {
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  }
  return a;
#else
  const auto half = [&](int shift) {
    const auto of = [&](std::uint32_t word) { return widen_from<data_type_of<T>>(word >> shift & 0xFFFF); };
    return fmaf(of(a), of(b), of(c));
  };
  return narrow_pair<T>(half(0), half(16));
#endif
}

/// (word & mask) ^ flip. With two constants, nvcc would take two instructions.
__device__ __forceinline__ std::uint32_t mask_and_flip(std::uint32_t word, std::uint32_t mask, std::uint32_t flip) {
#if defined(__CUDA_ARCH__)
  asm("lop3.b32 %0, %0, %1, %2, (0xF0 & 0xCC) ^ 0xAA;" : "+r"(word) : "r"(mask), "r"(flip));
  return word;
#else
  return (word & mask) ^ flip;
#endif
}

__device__ __forceinline__ std::uint32_t sum_of_bytes(std::uint32_t word, bool are_signed) {
  const std::uint32_t biased = are_signed ? word ^ 0x8080'8080 : word, bias = are_signed ? 4 * 128 : 0;
#if defined(__CUDA_ARCH__)
  return __dp4a(biased, 0x0101'0101u, -bias);
#else
  return (biased & 0xFF) + (biased >> 8 & 0xFF) + (biased >> 16 & 0xFF) + (biased >> 24) - bias;
#endif
}

/// Joins the low halves of two words, or their high halves. The half of `a` comes first.
__device__ __forceinline__ std::uint32_t zip_halves(std::uint32_t a, std::uint32_t b, bool takes_high) {
#if defined(__CUDA_ARCH__)
  return __byte_perm(a, b, takes_high ? 0x7632 : 0x5410);
#else
  return takes_high ? a >> 16 | (b & 0xFFFF'0000) : (a & 0xFFFF) | b << 16;
#endif
}

/// Unlike fmaxf, it lets a NaN through.
__device__ __forceinline__ float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || std::isnan(a) ? a : b;
#endif
}

/// Compares each T of two words. Without `KeepsNan`, it ignores a NaN.
template <class T, bool KeepsNan = false>
__device__ __forceinline__ std::uint32_t max_of_words(std::uint32_t a, std::uint32_t b) {
  const auto larger = [](float x, float y) { return KeepsNan ? max_or_nan(x, y) : fmaxf(x, y); };
  if constexpr (std::is_same_v<T, float>) {
    return __float_as_uint(larger(__uint_as_float(a), __uint_as_float(b)));
  } else {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    constexpr bool is_bf16 = std::is_same_v<T, bf16>;
    if constexpr (is_bf16 && KeepsNan) asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    if constexpr (is_bf16 && !KeepsNan) asm("max.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    if constexpr (!is_bf16 && KeepsNan) asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    if constexpr (!is_bf16 && !KeepsNan) asm("max.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
#else
    const auto half = [](std::uint32_t word) { return float(T::from_bits(static_cast<std::uint16_t>(word))); };
    return narrow_pair<T>(larger(half(a), half(b)), larger(half(a >> 16), half(b >> 16)));
#endif
  }
}

}  // namespace gantry::detail
