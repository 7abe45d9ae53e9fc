#pragma once

#include <gantry/platform/hip.hpp>

#include <cstdint>

namespace gantry::detail {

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
