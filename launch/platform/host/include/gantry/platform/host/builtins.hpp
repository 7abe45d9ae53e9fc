// HIP's indices, barriers and fences.
#pragma once

#include <gantry/platform/host/language.hpp>
#include <gantry/platform/host/types.hpp>

inline thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;
inline int warpSize = 32;  // The runtime sets it when it chooses its device.

namespace gantry::detail::host {

struct source_line {
  const char* file;
  int number;
};

/// As a default argument, this is the line of the call.
constexpr source_line here(const char* file = __builtin_FILE(), int number = __builtin_LINE()) {
  return {file, number};
}

struct block_tally {
  int threads;  ///< Those that have not returned.
  int votes;
};

block_tally block_barrier(bool vote, source_line line);

enum class fence_scope { block, device };
void fence(fence_scope scope);

/// A thread that keeps asking whether something has changed must let the block's other threads run. One that has asked
/// a few times waits for nothing, as with an atomicMax that loses.
void poll(int weight = 64);

/// This is in the condition of a loop that may be waiting, but more often is not.
constexpr bool keeps_polling() {
  if (!__builtin_is_constant_evaluated()) poll(1);
  return true;
}

void mark_end_of_kernel();

/// The checker tells a thread that passes a barrier by from one that takes an early `return`.
[[maybe_unused]] static void leave_kernel() {
  if constexpr (is_checked) mark_end_of_kernel();
}

}  // namespace gantry::detail::host

#define GANTRY_CALLER gantry::detail::host::source_line line = gantry::detail::host::here()

inline void __syncthreads(GANTRY_CALLER) { gantry::detail::host::block_barrier(false, line); }

inline int __syncthreads_count(int predicate, GANTRY_CALLER) {
  return gantry::detail::host::block_barrier(predicate != 0, line).votes;
}

inline int __syncthreads_or(int predicate, GANTRY_CALLER) { return __syncthreads_count(predicate, line) != 0; }
inline int __syncthreads_and(int predicate, GANTRY_CALLER) { return __syncthreads_count(predicate == 0, line) == 0; }

inline void __threadfence_block() { gantry::detail::host::fence(gantry::detail::host::fence_scope::block); }
inline void __threadfence() { gantry::detail::host::fence(gantry::detail::host::fence_scope::device); }
inline void __threadfence_system() { __threadfence(); }

/// This is what `assert` calls. In a kernel, it faults the device.
extern "C" [[noreturn]] void gantry_assert_fail(const char* condition, const char* file, unsigned line,
                                                const char* function) noexcept;
