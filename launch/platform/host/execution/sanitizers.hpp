// What AddressSanitizer must be told about fibers and the device's memory. Without it, these do nothing.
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

inline constexpr bool has_address_sanitizer = true;

inline thread_local stack_extent* stack_being_left = nullptr;

/// `frames` receives what to confirm the way back with; null says that there is no way back. `from` receives the stack
/// that is being left.
inline void announce_switch(void** frames, stack_extent& from, stack_extent to) {
  stack_being_left = &from;
  __sanitizer_start_switch_fiber(frames, to.bottom, to.bytes);
}

inline void confirm_switch(void* frames) {
  __sanitizer_finish_switch_fiber(frames, &stack_being_left->bottom, &stack_being_left->bytes);
}

inline void allow_access(const void* memory, std::size_t bytes) { __asan_unpoison_memory_region(memory, bytes); }
inline void forbid_access(const void* memory, std::size_t bytes) { __asan_poison_memory_region(memory, bytes); }

#else

inline constexpr bool has_address_sanitizer = false;

inline void announce_switch(void** /*frames*/, stack_extent& /*from*/, stack_extent /*to*/) {}
inline void confirm_switch(void* /*frames*/) {}
inline void allow_access(const void* /*memory*/, std::size_t /*bytes*/) {}
inline void forbid_access(const void* /*memory*/, std::size_t /*bytes*/) {}

#endif

}  // namespace gantry::detail::host
