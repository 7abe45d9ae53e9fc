// Loads and stores under a predicate, which keep a loop free of branches.
#pragma once

#include <gantry/platform/hip.hpp>

#include <array>
#include <bit>
#include <cstdint>

namespace gantry::detail {

/// Loads 4, 8 or 16 bytes from global memory if they are wanted, and otherwise returns zeros. Given a plain `if`, nvcc
/// would branch around each load, and wait for one before it issues the next.
template <class T>
__device__ __forceinline__ T load_if(bool is_wanted, const T* from) {
#if defined(__CUDA_ARCH__)
  std::array<std::uint32_t, sizeof(T) / 4> words{};
#define GANTRY_LOAD_IF(load, wanted, ...)                                                              \
  asm volatile("{ .reg .pred wanted; setp.ne.b32 wanted, " wanted ", 0; @wanted ld.global." load "; }" \
               : __VA_ARGS__                                                                           \
               : "l"(__cvta_generic_to_global(from)), "r"(int{is_wanted})                              \
               : "memory")
  if constexpr (sizeof(T) == 4) GANTRY_LOAD_IF("b32 %0, [%1]", "%2", "+r"(words[0]));
  if constexpr (sizeof(T) == 8) GANTRY_LOAD_IF("v2.b32 {%0, %1}, [%2]", "%3", "+r"(words[0]), "+r"(words[1]));
  if constexpr (sizeof(T) == 16) {
    GANTRY_LOAD_IF("v4.b32 {%0, %1, %2, %3}, [%4]", "%5", "+r"(words[0]), "+r"(words[1]), "+r"(words[2]),
                   "+r"(words[3]));
  }
#undef GANTRY_LOAD_IF
  return std::bit_cast<T>(words);
#else
  return is_wanted ? *from : T{};
#endif
}

/// Does the same for 1, 2 or 4 bytes, which it leaves in the low end of a word.
template <class Code>
__device__ __forceinline__ std::uint32_t load_code_if(bool is_wanted, const Code* from) {
#if defined(__CUDA_ARCH__)
  std::uint32_t code = 0;
  asm volatile("{ .reg .pred wanted; setp.ne.b32 wanted, %2, 0; @wanted ld.global.u%3 %0, [%1]; }"
               : "+r"(code)
               : "l"(__cvta_generic_to_global(from)), "r"(int{is_wanted}), "n"(8 * sizeof(Code))
               : "memory");
  return code;
#else
  return is_wanted ? *from : 0;
#endif
}

/// Stores 1, 2 or 4 bytes to global memory if that is wanted. Given a plain `if`, nvcc would branch around each store,
/// and compute its address inside the branch.
template <class Code>
__host__ __device__ __forceinline__ void store_if(bool is_wanted, Code* to, Code code) {
#if defined(__CUDA_ARCH__)
  asm volatile("{ .reg .pred wanted; setp.ne.b32 wanted, %2, 0; @wanted st.global.b%3 [%0], %1; }" ::"l"(
                   __cvta_generic_to_global(to)),
               "r"(std::uint32_t{code}), "r"(int{is_wanted}), "n"(8 * sizeof(Code))
               : "memory");
#else
  if (is_wanted) *to = code;
#endif
}

// These two move eight codes, `stride` elements apart, of which only those with a bit in `present` exist. From eight
// calls of the two above, nvcc would make three times the instructions.

// clang-format off
#define GANTRY_WITH_CODE(access, code, bit) \
  "and.b32 bit, %10, " bit "; setp.ne.b32 wanted, bit, 0;" access(code) "add.s64 at, at, %9;\n"
#define GANTRY_WITH_CODES(access)                                                                                 \
  "{ .reg .pred wanted; .reg .b32 bit; .reg .b64 at; mov.b64 at, %8;\n"                                           \
  GANTRY_WITH_CODE(access, "%0", "1") GANTRY_WITH_CODE(access, "%1", "2") GANTRY_WITH_CODE(access, "%2", "4")     \
  GANTRY_WITH_CODE(access, "%3", "8") GANTRY_WITH_CODE(access, "%4", "16") GANTRY_WITH_CODE(access, "%5", "32")   \
  GANTRY_WITH_CODE(access, "%6", "64") GANTRY_WITH_CODE(access, "%7", "128") "}"
#define GANTRY_CODES(c) \
  c(codes[0]), c(codes[1]), c(codes[2]), c(codes[3]), c(codes[4]), c(codes[5]), c(codes[6]), c(codes[7])
#define GANTRY_PLACE \
  "l"(__cvta_generic_to_global(first)), "l"(stride * int{sizeof(Code)}), "r"(present), "n"(8 * sizeof(Code))
#define GANTRY_LOAD_CODE(code) "mov.b32 " code ", 0; @wanted ld.global.u%11 " code ", [at];"
#define GANTRY_STORE_CODE(code) "@wanted st.global.b%11 [at], " code ";"
// clang-format on

template <class Code>
__device__ __forceinline__ std::array<std::uint32_t, 8> load_present(const Code* first, std::int64_t stride,
                                                                     unsigned present) {
  std::array<std::uint32_t, 8> codes;
#if defined(__CUDA_ARCH__)
  asm volatile(GANTRY_WITH_CODES(GANTRY_LOAD_CODE) : GANTRY_CODES("=&r") : GANTRY_PLACE : "memory");
#else
#pragma unroll
  for (int i = 0; i < 8; ++i, first += stride) codes[i] = load_code_if((present >> i & 1) != 0, first);
#endif
  return codes;
}

template <class Code>
__device__ __forceinline__ void store_present(Code* first, std::int64_t stride, unsigned present,
                                              const std::array<std::uint32_t, 8>& codes) {
#if defined(__CUDA_ARCH__)
  asm volatile(GANTRY_WITH_CODES(GANTRY_STORE_CODE)::GANTRY_CODES("r"), GANTRY_PLACE : "memory");
#else
#pragma unroll
  for (int i = 0; i < 8; ++i, first += stride) store_if((present >> i & 1) != 0, first, static_cast<Code>(codes[i]));
#endif
}

}  // namespace gantry::detail
