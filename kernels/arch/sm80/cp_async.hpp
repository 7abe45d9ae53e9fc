// cp.async copies from global to shared memory without passing through registers, and without waiting. It exists from
// sm_80 on. On other devices these functions make plain copies.
#pragma once

#include "kernels/arch/common/instructions.hpp"

namespace gantry::detail {

/// The condition becomes a predicate. An `if` around the assembly would become a branch.
__device__ __forceinline__ void start_copy_if(bool is_wanted, pack* to, const std::byte* from) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred wanted; setp.ne.b32 wanted, %2, 0;\n"
      "@wanted cp.async.cg.shared.global.L2::256B [%0], [%1], 16; }" ::"r"(shared_address(to)),
      "l"(from), "r"(int{is_wanted})
      : "memory");
#else
  if (is_wanted) *to = load_pack(from);
#endif
}

/// This is for bytes that will not be read again. They leave L2 before any that will.
__device__ __forceinline__ void start_last_copy_if(bool is_wanted, pack* to, const std::byte* from) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred wanted; .reg .b64 policy; setp.ne.b32 wanted, %2, 0;\n"
      "createpolicy.fractional.L2::evict_first.b64 policy;\n"
      "@wanted cp.async.cg.shared.global.L2::cache_hint.L2::256B [%0], [%1], 16, policy; }" ::"r"(shared_address(to)),
      "l"(from), "r"(int{is_wanted})
      : "memory");
#else
  start_copy_if(is_wanted, to, from);
#endif
}

/// The same, for a warp that copies whole lines of 128 bytes. If the pack does not exist, it becomes zeros.
__device__ __forceinline__ void start_last_line_copy(pack* to, const pack* from, bool exists) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred absent; .reg .b64 policy; setp.eq.b32 absent, %2, 0;\n"
      "createpolicy.fractional.L2::evict_first.b64 policy;\n"
      "cp.async.cg.shared.global.L2::cache_hint.L2::128B [%0], [%1], 16, absent, policy; }" ::"r"(shared_address(to)),
      "l"(from), "r"(int{exists})
      : "memory");
#else
  *to = exists ? load_pack(from) : pack{};
#endif
}

/// Reads only the first `bytes` of the 16, and fills up with zeros.
__device__ __forceinline__ void copy_partial_pack(pack* to, const std::byte* from, int bytes) {
  *to = bytes == 16 ? load_pack(from) : pack{};
#pragma unroll 1
  for (int i = 0; i < bytes % 16; ++i) reinterpret_cast<std::byte*>(to)[i] = from[i];
}

/// Starts such a partial copy without waiting. All 16 bytes must still lie inside the operand, or compute-sanitizer
/// stops the program.
__device__ __forceinline__ void start_partial_copy(pack* to, const std::byte* from, int bytes) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(bytes)
               : "memory");
#else
  copy_partial_pack(to, from, bytes);
#endif
}

/// Copies one element of 4, 8 or 16 bytes. An element that does not exist is not read, and becomes 0.
template <class T>
__device__ __forceinline__ void start_element_copy(T* to, const T* from, bool exists) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred absent; setp.eq.b32 absent, %2, 0;\n"
      "cp.async.ca.shared.global.L2::128B [%0], [%1], %3, absent; }" ::"r"(shared_address(to)),
      "l"(from), "r"(int{exists}), "n"(sizeof(T))
      : "memory");
#else
  *to = exists ? *from : T{};
#endif
}

/// Does that for a pack, past L1. Filling L1 would take turns at the banks that wgmma reads.
__device__ __forceinline__ void start_uncached_copy(pack* to, const pack* from, bool exists) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred absent; setp.eq.b32 absent, %2, 0;\n"
      "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, absent; }" ::"r"(shared_address(to)),
      "l"(from), "r"(int{exists})
      : "memory");
#else
  *to = exists ? *from : pack{};
#endif
}

/// Closes a group of this thread's copies, even an empty one.
__device__ __forceinline__ void cp_async_commit() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits until at most the latest `pending` groups, up to 3, are still under way.
__device__ __forceinline__ void cp_async_wait([[maybe_unused]] int pending) {
#if __CUDA_ARCH__ >= 800
  if (pending == 0) asm volatile("cp.async.wait_group 0;" ::: "memory");
  if (pending == 1) asm volatile("cp.async.wait_group 1;" ::: "memory");
  if (pending == 2) asm volatile("cp.async.wait_group 2;" ::: "memory");
  if (pending >= 3) asm volatile("cp.async.wait_group 3;" ::: "memory");
#endif
}

}  // namespace gantry::detail
