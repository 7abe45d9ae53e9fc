// HIP's atomic functions. Each returns the old value.
#pragma once

#include <gantry/platform/host/builtins.hpp>

#include <atomic>
#include <type_traits>

namespace gantry::detail::host {

template <class T, class Change>
T atomic_update(T* address, Change change) {
  const std::atomic_ref<T> target(*address);
  T old = target.load();
  T changed = change(old);
  while (!target.compare_exchange_weak(old, changed)) changed = change(old);
  if (changed == old) yield();  // An atomic that changes nothing is usually polling for another thread.
  return old;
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

#define GANTRY_DEFINE_ATOMIC(name, result)                                                                      \
  template <class T>                                                                                            \
  T name(T* address, std::type_identity_t<T> value) {                                                           \
    return gantry::detail::host::atomic_update(address, [=]([[maybe_unused]] T old) -> T { return (result); }); \
  }

GANTRY_DEFINE_ATOMIC(atomicAdd, gantry::detail::host::wrapping_sum(old, value))
GANTRY_DEFINE_ATOMIC(atomicSub, gantry::detail::host::wrapping_sum<T>(old, T{} - value))
GANTRY_DEFINE_ATOMIC(atomicExch, value)
GANTRY_DEFINE_ATOMIC(atomicMin, value < old ? value : old)
GANTRY_DEFINE_ATOMIC(atomicMax, value > old ? value : old)
GANTRY_DEFINE_ATOMIC(atomicAnd, (old & value))
GANTRY_DEFINE_ATOMIC(atomicOr, old | value)
GANTRY_DEFINE_ATOMIC(atomicXor, old ^ value)
GANTRY_DEFINE_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
GANTRY_DEFINE_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)

#undef GANTRY_DEFINE_ATOMIC

template <class T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return gantry::detail::host::atomic_update(address, [=](T old) { return old == expected ? value : old; });
}
