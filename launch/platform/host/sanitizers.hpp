// What AddressSanitizer must be told about fibers and shared memory. Without it, these do nothing.
#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define GANTRY_HAS_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define GANTRY_HAS_ASAN 1
#endif
#endif

#ifdef GANTRY_HAS_ASAN
#include <sanitizer/asan_interface.h>
#endif

// ThreadSanitizer is not told about fibers, since it dies at 8,128 of them: it sees one thread a block. A function
// that never returns must then stay off that thread's shadow stack, which would overflow.
#if defined(__clang__)
#define GANTRY_UNTRACED __attribute__((disable_sanitizer_instrumentation))
#else
#define GANTRY_UNTRACED __attribute__((no_sanitize_thread))
#endif

namespace gantry::detail::host {

struct stack_extent {
  const void* bottom;
  std::size_t bytes;
};

#ifdef GANTRY_HAS_ASAN

/// `frames` receives what to confirm the way back with; null says that there is no way back.
inline void announce_switch(void** frames, stack_extent to) {
  __sanitizer_start_switch_fiber(frames, to.bottom, to.bytes);
}

/// Returns the stack that was left.
inline stack_extent confirm_switch(void* frames) {
  stack_extent from{};
  __sanitizer_finish_switch_fiber(frames, &from.bottom, &from.bytes);
  return from;
}

inline void allow_access(const void* memory, std::size_t bytes) { __asan_unpoison_memory_region(memory, bytes); }
inline void forbid_access(const void* memory, std::size_t bytes) { __asan_poison_memory_region(memory, bytes); }

#else

inline void announce_switch(void** /*frames*/, stack_extent /*to*/) {}
inline stack_extent confirm_switch(void* /*frames*/) { return {}; }
inline void allow_access(const void* /*memory*/, std::size_t /*bytes*/) {}
inline void forbid_access(const void* /*memory*/, std::size_t /*bytes*/) {}

#endif

}  // namespace gantry::detail::host
