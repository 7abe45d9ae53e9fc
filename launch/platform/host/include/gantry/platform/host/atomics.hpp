// HIP's atomic functions. Each returns the old value.
#pragma once

#include <cstddef>
#include <gantry/platform/host/builtins.hpp>

#include <type_traits>

namespace gantry::detail::host {

/// Only `T` of the address says what an atomic function works on.
template <class T>
using operand = std::enable_if_t<true, std::remove_volatile_t<T>>;

/// The checker defines this. It takes its caller for the line of the access.
void check_atomic(const volatile void* address, std::size_t bytes, bool is_conditional);

template <class T, class Change>
__attribute__((no_sanitize("thread"))) T update_atomically(T* address, Change change) {
  T old, changed;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  do {
    changed = change(old);
  } while (!__atomic_compare_exchange(address, &old, &changed, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
  if (changed == old) poll();
  return old;
}

template <bool IsChecked, class T, class Change>
__attribute__((always_inline)) inline operand<T> atomic_update(T* address, Change change, bool is_conditional = false) {
  if constexpr (IsChecked) check_atomic(address, sizeof(T), is_conditional);
  return update_atomically(const_cast<operand<T>*>(address), change);
}

/// Integers wrap, as on a GPU.
template <class T>
T wrapping_sum(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::make_unsigned_t<T>>(a) + static_cast<std::make_unsigned_t<T>>(b));
  } else {
    return a + b;
  }
}

}  // namespace gantry::detail::host

// One memory serves the CPU and all devices, so the scopes are alike.
#define GANTRY_DEFINE_ATOMIC(name, result)                                                                     \
  template <class T>                                                                                           \
  __attribute__((always_inline)) inline auto name(T* address, gantry::detail::host::operand<T> value) {        \
    using namespace gantry::detail::host;                                                                      \
    return atomic_update<is_checked>(address,                                                                  \
                                     [=]([[maybe_unused]] operand<T> old) -> operand<T> { return (result); }); \
  }
#define GANTRY_DEFINE_ATOMICS(name, result) \
  GANTRY_DEFINE_ATOMIC(name, result)        \
  GANTRY_DEFINE_ATOMIC(name##_block, result) GANTRY_DEFINE_ATOMIC(name##_system, result)

GANTRY_DEFINE_ATOMICS(atomicAdd, wrapping_sum(old, value))
GANTRY_DEFINE_ATOMICS(atomicSub, wrapping_sum<operand<T>>(old, operand<T>{} - value))
GANTRY_DEFINE_ATOMICS(atomicExch, value)
GANTRY_DEFINE_ATOMICS(atomicMin, value < old ? value : old)
GANTRY_DEFINE_ATOMICS(atomicMax, value > old ? value : old)
GANTRY_DEFINE_ATOMICS(atomicAnd, (old & value))
GANTRY_DEFINE_ATOMICS(atomicOr, old | value)
GANTRY_DEFINE_ATOMICS(atomicXor, old ^ value)
GANTRY_DEFINE_ATOMICS(atomicInc, old >= value ? 0 : old + 1)
GANTRY_DEFINE_ATOMICS(atomicDec, old == 0 || old > value ? value : old - 1)

#undef GANTRY_DEFINE_ATOMICS
#undef GANTRY_DEFINE_ATOMIC

#define GANTRY_DEFINE_COMPARE_AND_SWAP(name)                                                                        \
  template <class T>                                                                                                \
  __attribute__((always_inline)) inline auto name(T* address, gantry::detail::host::operand<T> expected,            \
                                                  gantry::detail::host::operand<T> value) {                         \
    using namespace gantry::detail::host;                                                                           \
    return atomic_update<is_checked>(address, [=](operand<T> old) { return old == expected ? value : old; }, true); \
  }

GANTRY_DEFINE_COMPARE_AND_SWAP(atomicCAS)
GANTRY_DEFINE_COMPARE_AND_SWAP(atomicCAS_block)
GANTRY_DEFINE_COMPARE_AND_SWAP(atomicCAS_system)

#undef GANTRY_DEFINE_COMPARE_AND_SWAP
