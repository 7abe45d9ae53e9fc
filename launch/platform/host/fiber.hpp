// A GPU thread is a fiber: a stack, and the registers to resume it with.
#pragma once

#include <cstddef>
#include <vector>

#if !defined(__x86_64__) || defined(GANTRY_HOST_USE_UCONTEXT)
#define GANTRY_HOST_UCONTEXT 1  // Forty times slower, since each switch makes a system call.
#include <ucontext.h>
#endif

namespace gantry::detail::host {

/// Stacks borrowed from a process-wide pool. Each has a guard page and so takes two of the 65,530 mappings that
/// Linux allows; borrowing waits while too many are out.
class borrowed_stacks {
 public:
  borrowed_stacks(std::vector<std::byte*>& stacks, std::size_t count);
  borrowed_stacks(const borrowed_stacks&) = delete;
  borrowed_stacks& operator=(const borrowed_stacks&) = delete;
  ~borrowed_stacks();

 private:
  std::vector<std::byte*>& stacks_;
};

class fiber {
 public:
  /// The next resume() runs `entry` on that stack. `entry` calls entered() first, and leaves by exit().
  void start(std::byte* stack, void (*entry)());

  /// Runs the fiber until it suspends or exits.
  void resume();

  static void entered();
  void suspend();
  [[noreturn]] void exit();

  /// For a fiber that will never be resumed: makes its stack fit for reuse.
  void abandon();

#ifdef GANTRY_HOST_UCONTEXT
  using registers = ucontext_t;
#else
  using registers = void*;  // The stack pointer; the rest lie on the stack.
#endif

 private:
  registers registers_{};
  std::byte* stack_ = nullptr;
};

}  // namespace gantry::detail::host
