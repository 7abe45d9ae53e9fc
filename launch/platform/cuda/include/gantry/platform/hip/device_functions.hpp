// The built-in functions that HIP has and CUDA lacks. They are templates, so that a program's own take precedence.
#pragma once

#include <gantry/platform/hip.hpp>

#include <type_traits>

// clang-format off
#define GANTRY_LAUNCH_GGL(kernel, grid, block, bytes, stream, ...) \
  kernel<<<(grid), (block), (bytes), (stream)>>>(__VA_ARGS__)
// clang-format on

#ifdef __CUDA_ARCH__
#define __HIP_DEVICE_COMPILE__ 1
#endif

#if GANTRY_COMPILES_KERNELS

namespace gantry::detail {

template <class T>
using word_of = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

template <class To, class From>
__device__ To with_same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class T, class Change>
__device__ T update_by_swapping(T* address, Change change) {
  auto* const word = reinterpret_cast<word_of<T>*>(address);
  word_of<T> old = *word, expected;
  do {
    expected = old;
    old = atomicCAS(word, expected, with_same_bits<word_of<T>>(change(with_same_bits<T>(expected))));
  } while (old != expected);
  return with_same_bits<T>(old);
}

}  // namespace gantry::detail

// The operation on T is CUDA's on the unsigned word with the same bits.
#define GANTRY_ATOMIC_ON_BITS(name, T)                                                                         \
  template <int = 0>                                                                                           \
  __device__ T name(T* address, T value) {                                                                     \
    using namespace gantry::detail;                                                                            \
    return with_same_bits<T>(name(reinterpret_cast<word_of<T>*>(address), with_same_bits<word_of<T>>(value))); \
  }

#define GANTRY_ATOMIC_BY_SWAPPING(name, T, result)                                          \
  template <int = 0>                                                                        \
  __device__ T name(T* address, T value) {                                                  \
    return gantry::detail::update_by_swapping(address, [=](T old) -> T { return result; }); \
  }

#define GANTRY_DEFINE_COMPARE_AND_SWAP(T)                                                                            \
  template <int = 0>                                                                                                 \
  __device__ T atomicCAS(T* address, T expected, T value) {                                                          \
    using namespace gantry::detail;                                                                                  \
    return with_same_bits<T>(atomicCAS(reinterpret_cast<word_of<T>*>(address), with_same_bits<word_of<T>>(expected), \
                                       with_same_bits<word_of<T>>(value)));                                          \
  }

#define GANTRY_DEFINE_SUBTRACTION(T)            \
  template <int = 0>                            \
  __device__ T atomicSub(T* address, T value) { \
    return atomicAdd(address, 0 - value);       \
  }

GANTRY_ATOMIC_ON_BITS(atomicAdd, unsigned long)
GANTRY_ATOMIC_ON_BITS(atomicAnd, unsigned long)
GANTRY_ATOMIC_ON_BITS(atomicOr, unsigned long)
GANTRY_ATOMIC_ON_BITS(atomicXor, unsigned long)
GANTRY_ATOMIC_ON_BITS(atomicMin, unsigned long)
GANTRY_ATOMIC_ON_BITS(atomicMax, unsigned long)
GANTRY_ATOMIC_ON_BITS(atomicExch, unsigned long)
GANTRY_ATOMIC_ON_BITS(atomicExch, double)
GANTRY_ATOMIC_BY_SWAPPING(atomicMin, float, value < old ? value : old)
GANTRY_ATOMIC_BY_SWAPPING(atomicMin, double, value < old ? value : old)
GANTRY_ATOMIC_BY_SWAPPING(atomicMax, float, value > old ? value : old)
GANTRY_ATOMIC_BY_SWAPPING(atomicMax, double, value > old ? value : old)
GANTRY_DEFINE_COMPARE_AND_SWAP(unsigned long)
GANTRY_DEFINE_COMPARE_AND_SWAP(float)
GANTRY_DEFINE_COMPARE_AND_SWAP(double)
GANTRY_DEFINE_SUBTRACTION(unsigned long)
GANTRY_DEFINE_SUBTRACTION(unsigned long long)
GANTRY_DEFINE_SUBTRACTION(float)
GANTRY_DEFINE_SUBTRACTION(double)

#undef GANTRY_DEFINE_SUBTRACTION
#undef GANTRY_DEFINE_COMPARE_AND_SWAP
#undef GANTRY_ATOMIC_BY_SWAPPING
#undef GANTRY_ATOMIC_ON_BITS

template <class T>
__device__ T __builtin_nontemporal_load(const T* address) {
  return __ldcs(address);
}

template <class T, class Value>
__device__ void __builtin_nontemporal_store(Value value, T* address) {
  __stcs(address, static_cast<T>(value));
}

template <class T>
__device__ unsigned long long __match_any(T value) {
  return __match_any_sync(__activemask(), value);
}

template <class T>
__device__ unsigned long long __match_all(T value, int* are_alike) {
  return __match_all_sync(__activemask(), value, are_alike);
}

// AMD's compiler takes these two in a kernel. The host's pass keeps the compiler's own.
#ifdef __CUDA_ARCH__
namespace gantry::detail {

template <class T>
__host__ __device__ T load_atomically(const volatile T* address, int order) {
  const T value = *address;
  if (order != __ATOMIC_RELAXED) __threadfence_system();
  return value;
}

template <class T, class Value>
__host__ __device__ void store_atomically(volatile T* address, Value value, int order) {
  if (order != __ATOMIC_RELAXED) __threadfence_system();
  *address = static_cast<T>(value);
  if (order == __ATOMIC_SEQ_CST) __threadfence_system();
}

}  // namespace gantry::detail
#define __atomic_load_n ::gantry::detail::load_atomically
#define __atomic_store_n ::gantry::detail::store_atomically
#endif

/// It ticks once a nanosecond.
__device__ inline long long wall_clock64() {
  long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

#endif
