// The functions that a checked source calls at each access. The compilers know most by ThreadSanitizer's names.
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "platform/host/checker/block_checker.hpp"
#include "platform/host/checker/checker.hpp"
#include "platform/host/checker/serial_checker.hpp"

namespace gantry::detail::host {
namespace {

bool may_host_race() { return timeline::is_busy.load(std::memory_order_relaxed) && !role.is_checker; }

[[gnu::noinline]] void on_any_access(const volatile void* address, std::size_t bytes, bool is_write, access_kind kind,
                                     const void* site) {
  if (bytes == 0) return;
  if (role.kernel != nullptr) return role.kernel->check(const_cast<const void*>(address), bytes, is_write, kind, site);
  if (may_host_race()) check_host_access(const_cast<const void*>(address), bytes, is_write, kind, site);
}

template <bool IsWrite, unsigned Bytes>
[[gnu::always_inline]] inline void on_access(const void* address, const void* site) {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  if (role.kernel != nullptr ? !role.kernel->check_quickly<IsWrite, Bytes>(number, site) : may_host_race())
    on_any_access(address, Bytes, IsWrite, access_kind::plain, site);
}

void on_fence(int order) {
  if (role.kernel != nullptr && order >= __ATOMIC_RELEASE) role.kernel->fence(fence_scope::device);
}

/// An update both reads and writes.
void on_update(const volatile void* address, std::size_t bytes, access_kind kind, int order, const void* site) {
  on_fence(order);
  if (role.kernel != nullptr) role.kernel->check_written(const_cast<const void*>(address), bytes, site);
  on_any_access(address, bytes, true, kind, site);
}

}  // namespace

void check_atomic(const volatile void* address, std::size_t bytes, bool is_conditional) {
  on_update(address, bytes, is_conditional ? access_kind::conditional : access_kind::atomic, __ATOMIC_RELAXED,
            __builtin_return_address(0));
}

void mark_end_of_kernel() { role.kernel->mark_end_of_kernel(); }

void report_lost_lanes(source_line line) { role.kernel->report_lost_lanes(line); }

}  // namespace gantry::detail::host

using namespace gantry::detail::host;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-named-parameter)
#define GANTRY_SITE __builtin_return_address(0)

#define GANTRY_DEFINE_RARE_ACCESS(name, bytes, kind)                                                          \
  void __tsan_##name##read##bytes(void* address) { on_any_access(address, bytes, false, kind, GANTRY_SITE); } \
  void __tsan_##name##write##bytes(void* address) { on_any_access(address, bytes, true, kind, GANTRY_SITE); }

#define GANTRY_DEFINE_ACCESSES(bytes)                                                       \
  void __tsan_read##bytes(void* address) { on_access<false, bytes>(address, GANTRY_SITE); } \
  void __tsan_write##bytes(void* address) { on_access<true, bytes>(address, GANTRY_SITE); } \
  GANTRY_DEFINE_RARE_ACCESS(unaligned_, bytes, access_kind::plain)                          \
  GANTRY_DEFINE_RARE_ACCESS(volatile_, bytes, access_kind::is_volatile)                     \
  GANTRY_DEFINE_RARE_ACCESS(unaligned_volatile_, bytes, access_kind::is_volatile)

#define GANTRY_DEFINE_UPDATE(bits, name, builtin)                                                           \
  std::uint##bits##_t __tsan_atomic##bits##_##name(std::uint##bits##_t* address, std::uint##bits##_t value, \
                                                   int order) {                                             \
    on_update(address, bits / 8, access_kind::atomic, order, GANTRY_SITE);                                  \
    return builtin(address, value, __ATOMIC_SEQ_CST);                                                       \
  }

#define GANTRY_DEFINE_COMPARE_EXCHANGE(bits, T, strength)                                                    \
  int __tsan_atomic##bits##_compare_exchange_##strength(T* address, T* expected, T value, int order, int) {  \
    on_update(address, sizeof(T), access_kind::conditional, order, GANTRY_SITE);                             \
    poll();                                                                                                  \
    return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
  }

#define GANTRY_DEFINE_ATOMICS(bits, T)                                                            \
  T __tsan_atomic##bits##_load(const T* address, int) {                                           \
    on_any_access(address, sizeof(T), false, access_kind::atomic, GANTRY_SITE);                   \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                            \
  }                                                                                               \
  void __tsan_atomic##bits##_store(T* address, T value, int order) {                              \
    on_fence(order);                                                                              \
    on_any_access(address, sizeof(T), true, access_kind::atomic, GANTRY_SITE);                    \
    __atomic_store_n(address, value, __ATOMIC_SEQ_CST);                                           \
  }                                                                                               \
  T __tsan_atomic##bits##_compare_exchange_val(T* address, T expected, T value, int order, int) { \
    on_update(address, sizeof(T), access_kind::conditional, order, GANTRY_SITE);                  \
    return __sync_val_compare_and_swap(address, expected, value);                                 \
  }                                                                                               \
  GANTRY_DEFINE_COMPARE_EXCHANGE(bits, T, strong)                                                 \
  GANTRY_DEFINE_COMPARE_EXCHANGE(bits, T, weak)                                                   \
  GANTRY_DEFINE_UPDATE(bits, exchange, __atomic_exchange_n)                                       \
  GANTRY_DEFINE_UPDATE(bits, fetch_add, __atomic_fetch_add)                                       \
  GANTRY_DEFINE_UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                       \
  GANTRY_DEFINE_UPDATE(bits, fetch_and, __atomic_fetch_and)                                       \
  GANTRY_DEFINE_UPDATE(bits, fetch_or, __atomic_fetch_or)                                         \
  GANTRY_DEFINE_UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                       \
  GANTRY_DEFINE_UPDATE(bits, fetch_nand, __atomic_fetch_nand)

extern "C" {

GANTRY_DEFINE_ACCESSES(1)
GANTRY_DEFINE_ACCESSES(2)
GANTRY_DEFINE_ACCESSES(4)
GANTRY_DEFINE_ACCESSES(8)
GANTRY_DEFINE_ACCESSES(16)

GANTRY_DEFINE_ATOMICS(8, std::uint8_t)
GANTRY_DEFINE_ATOMICS(16, std::uint16_t)
GANTRY_DEFINE_ATOMICS(32, std::uint32_t)
GANTRY_DEFINE_ATOMICS(64, std::uint64_t)

void __tsan_init() { install_checker(); }

void __tsan_read_range(void* address, std::size_t bytes) {
  on_any_access(address, bytes, false, access_kind::plain, GANTRY_SITE);
}
void __tsan_write_range(void* address, std::size_t bytes) {
  on_any_access(address, bytes, true, access_kind::plain, GANTRY_SITE);
}
void __tsan_vptr_read(void** address) { on_any_access(address, sizeof(void*), false, access_kind::plain, GANTRY_SITE); }
void __tsan_vptr_update(void** address, void*) {
  on_any_access(address, sizeof(void*), true, access_kind::plain, GANTRY_SITE);
}

void __tsan_atomic_signal_fence(int) {}

void __tsan_atomic_thread_fence(int order) {
  on_fence(order);
  __sync_synchronize();
}

void* __tsan_memmove(void* to, const void* from, std::size_t bytes) {
  on_any_access(from, bytes, false, access_kind::plain, GANTRY_SITE);
  on_any_access(to, bytes, true, access_kind::plain, GANTRY_SITE);
  return std::memmove(to, from, bytes);
}

[[gnu::alias("__tsan_memmove")]] void* __tsan_memcpy(void* to, const void* from, std::size_t bytes);

void* __tsan_memset(void* to, int byte, std::size_t bytes) {
  on_any_access(to, bytes, true, access_kind::plain, GANTRY_SITE);
  return std::memset(to, byte, bytes);
}

void gantry_check_range(const void* address, std::size_t bytes, bool is_write) noexcept {
  on_any_access(address, bytes, is_write, access_kind::plain, GANTRY_SITE);
}

void* gantry_checked_malloc(std::size_t bytes) noexcept {
  if (role.kernel == nullptr) return std::malloc(bytes);
  const unwatched inside;
  return map_memory(bytes, memory_kind::device);
}

void gantry_checked_free(void* memory) noexcept {
  if (role.kernel == nullptr) return std::free(memory);
  const unwatched inside;
  unmap_memory(memory, memory_kind::device);
}
}
// NOLINTEND(bugprone-macro-parentheses, readability-named-parameter)
