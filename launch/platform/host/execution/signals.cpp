#include "platform/host/execution/signals.hpp"

#include <array>
#include <csignal>
#include <memory>
#include <mutex>

#include "launch/core/message.hpp"
#include "platform/host/execution/block_run.hpp"
#include "platform/host/runtime/address_space.hpp"

namespace gantry::detail::host {
namespace {

std::array<struct sigaction, NSIG> earlier_actions;

std::string describe_signal(const siginfo_t& signal, const std::byte* stack) {
  if (signal.si_signo == SIGFPE) return "an integer was divided by zero";
  if (signal.si_signo == SIGILL) return "a thread trapped";
  if (signal.si_code == SI_KERNEL) return "a stray access, to a wild address or by a misaligned vector";
  const auto* const address = static_cast<const std::byte*>(signal.si_addr);
  if (address < stack && address + stack_bytes > stack) return "a thread needs more than its 256 KiB of stack";
  return "a stray access to " + describe_address(address);
}

// These signals come from the kernel's own instructions, which hold no lock, so the handler may call what it likes.
void on_signal(int number, siginfo_t* signal, void* context) {
  if (block_run* const block = block_run::current(); block != nullptr && signal->si_code > 0) {
    const hipError_t status = number == SIGSEGV || number == SIGBUS ? hipErrorIllegalAddress : hipErrorLaunchFailure;
    block->fault(status, [&] { return describe_signal(*signal, block->stack()); });
  }
  const struct sigaction& earlier = earlier_actions.at(number);
  if ((earlier.sa_flags & SA_SIGINFO) != 0) return earlier.sa_sigaction(number, signal, context);
  if (earlier.sa_handler != SIG_DFL && earlier.sa_handler != SIG_IGN) return earlier.sa_handler(number);
  sigaction(number, &earlier, nullptr);
  if (signal->si_code <= 0) std::raise(number);  // It was sent. A faulting instruction raises it again by itself.
}

/// A handler cannot run on a stack that has overflowed. A sanitizer may have given the thread such a stack already.
class signal_stack {
 public:
  signal_stack() {
    stack_t present{};
    sigaltstack(nullptr, &present);
    if ((present.ss_flags & SS_DISABLE) == 0) return;
    memory_ = std::make_unique_for_overwrite<std::byte[]>(stack_bytes);
    const stack_t own{.ss_sp = memory_.get(), .ss_flags = 0, .ss_size = stack_bytes};
    sigaltstack(&own, nullptr);
  }

  ~signal_stack() {
    const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
    if (memory_) sigaltstack(&none, nullptr);
  }

 private:
  std::unique_ptr<std::byte[]> memory_;
};

}  // namespace

void catch_faults_of_kernels() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action{};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;  // The handler does not return, and must block nothing.
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigaction(number, &action, &earlier_actions.at(number));
  });
  thread_local const signal_stack stack;
}

}  // namespace gantry::detail::host
