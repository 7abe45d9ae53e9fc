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

}  // namespace gantry::detail
