// A GPU thread is a fiber: a stack, and the registers to resume it with.
#pragma once

#include <cstddef>
#include <vector>

#include "platform/host/execution/sanitizers.hpp"

#if !defined(__x86_64__) || defined(GANTRY_HOST_USE_UCONTEXT)
#define GANTRY_HOST_UCONTEXT 1  // Forty times slower, since each switch makes a system call.
#include <ucontext.h>
#endif

namespace gantry::detail::host {

inline constexpr std::size_t stack_bytes = std::size_t{256} * 1024;  // Address space: only touched pages cost memory.

/// Each stack has a guard page, and so takes two of the 65,530 mappings that Linux allows.
inline constexpr std::size_t max_stacks = 24'576;

/// Stacks borrowed from a process-wide pool. Borrowing waits while too many are out.
class borrowed_stacks {
 public:
  borrowed_stacks(std::vector<std::byte*>& stacks, std::size_t count);
  borrowed_stacks(const borrowed_stacks&) = delete;
  borrowed_stacks& operator=(const borrowed_stacks&) = delete;
  ~borrowed_stacks();

 private:
  std::vector<std::byte*>& stacks_;
};

/// One that was never started can hold whatever is running, such as the OS thread itself.
class fiber {
 public:
  /// The next switch to it runs `entry` on that stack. `entry` calls entered() first, and leaves by exit_to().
  void start(std::byte* stack, void (*entry)());
  static void entered();

  /// Keeps what is running in this fiber, until another switches back to it.
  void switch_to(fiber& next);
  [[noreturn]] void exit_to(fiber& next);

#ifdef GANTRY_HOST_UCONTEXT
  using registers = ucontext_t;
#else
  using registers = void*;  // The stack pointer; the rest lie on the stack.
#endif

 private:
  registers registers_{};
  stack_extent stack_{};
};

}  // namespace gantry::detail::host
