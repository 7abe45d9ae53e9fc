#include "platform/host/execution/fiber.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>

namespace gantry::detail::host {
namespace {

struct stack_pool {
  std::mutex mutex;
  std::condition_variable returned;
  std::vector<std::byte*> idle;
  std::size_t created = 0;
};

stack_pool& pool() {
  static auto& instance = *new stack_pool;
  return instance;
}

/// In one piece, since ThreadSanitizer adds mappings of its own for each call of mmap.
void add_stacks(stack_pool& to, std::size_t count) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t stride = stack_bytes + 2 * page;
  void* memory = mmap(nullptr, count * stride, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  for (std::size_t i = 0; i < count; ++i, ++to.created) {
    std::byte* guard = static_cast<std::byte*>(memory) + i * stride;
    if (mprotect(guard, page, PROT_NONE) != 0) throw std::bad_alloc();
    // Staggered, or the top of every stack would fall in the same few cache sets.
    to.idle.push_back(guard + page + to.created * 320 % page);
  }
}

#ifdef GANTRY_HOST_UCONTEXT

void prepare_registers(fiber::registers& registers, std::byte* stack, void (*entry)()) {
  getcontext(&registers);
  registers.uc_stack.ss_sp = stack;
  registers.uc_stack.ss_size = stack_bytes;
  makecontext(&registers, entry, 0);
}

GANTRY_UNTRACED void switch_registers(fiber::registers& from, fiber::registers& to) { swapcontext(&from, &to); }

#else

// Pushes the six registers that a callee must keep, swaps stacks, and pops the other side's.
extern "C" void gantry_switch_stacks(void** from, void* to);
asm(R"(
  .pushsection .text
  .globl gantry_switch_stacks
  .hidden gantry_switch_stacks
  .type gantry_switch_stacks, @function
gantry_switch_stacks:
  pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
  ret
  .size gantry_switch_stacks, . - gantry_switch_stacks
  .popsection
)");

void prepare_registers(fiber::registers& registers, std::byte* stack, void (*entry)()) {
  auto* top = reinterpret_cast<std::uintptr_t*>(stack + stack_bytes);
  top[-1] = 0;  // entry's own return address: it ends backtraces, and aligns the stack as a call would.
  top[-2] = reinterpret_cast<std::uintptr_t>(entry);
  registers = top - 8;
}

GANTRY_UNTRACED void switch_registers(fiber::registers& from, fiber::registers& to) { gantry_switch_stacks(&from, to); }

#endif

}  // namespace

borrowed_stacks::borrowed_stacks(std::vector<std::byte*>& stacks, std::size_t count) : stacks_(stacks) {
  stack_pool& shared = pool();
  std::unique_lock lock(shared.mutex);
  shared.returned.wait(lock, [&] { return shared.idle.size() + (max_stacks - shared.created) >= count; });
  if (shared.idle.size() < count) add_stacks(shared, count - shared.idle.size());
  stacks_.assign(shared.idle.end() - static_cast<std::ptrdiff_t>(count), shared.idle.end());
  shared.idle.resize(shared.idle.size() - count);
}

borrowed_stacks::~borrowed_stacks() {
  stack_pool& shared = pool();
  const std::scoped_lock lock(shared.mutex);
  shared.idle.insert(shared.idle.end(), stacks_.begin(), stacks_.end());
  shared.returned.notify_all();
}

void fiber::start(std::byte* stack, void (*entry)()) {
  stack_ = {stack, stack_bytes};
  prepare_registers(registers_, stack, entry);
}

void fiber::entered() { confirm_switch(nullptr); }

void fiber::switch_to(fiber& next) {
  void* frames = nullptr;
  announce_switch(&frames, stack_, next.stack_);
  switch_registers(registers_, next.registers_);
  confirm_switch(frames);
}

GANTRY_UNTRACED void fiber::exit_to(fiber& next) {
  announce_switch(nullptr, stack_, next.stack_);
  switch_registers(registers_, next.registers_);
  std::abort();
}

}  // namespace gantry::detail::host
