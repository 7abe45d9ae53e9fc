// HIP's vector types, and the commonest of its intrinsics. <hip/hip_runtime.h> has the others.
#pragma once

#include <gantry/platform/hip_api.h>
#include <math.h>  // NOLINT(modernize-deprecated-headers): kernels call expf and sqrt unqualified

#include <type_traits>

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_DEFINE_VECTORS_BUT_PAIR(name, T)                                 \
  struct name##1 { T x; };                                                      \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  constexpr name##1 make_##name##1(T x) { return {x}; }                         \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define GANTRY_DEFINE_VECTORS(name, T)               \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
  GANTRY_DEFINE_VECTORS_BUT_PAIR(name, T)
// NOLINTEND(bugprone-macro-parentheses)

GANTRY_DEFINE_VECTORS(char, signed char)
GANTRY_DEFINE_VECTORS(uchar, unsigned char)
GANTRY_DEFINE_VECTORS(short, short)
GANTRY_DEFINE_VECTORS(ushort, unsigned short)
GANTRY_DEFINE_VECTORS(int, int)
GANTRY_DEFINE_VECTORS(uint, unsigned)
GANTRY_DEFINE_VECTORS(long, long)
GANTRY_DEFINE_VECTORS(ulong, unsigned long)
GANTRY_DEFINE_VECTORS(longlong, long long)
GANTRY_DEFINE_VECTORS(ulonglong, unsigned long long)
GANTRY_DEFINE_VECTORS_BUT_PAIR(float, float)  // These pairs are also C's complex numbers.
GANTRY_DEFINE_VECTORS_BUT_PAIR(double, double)

#undef GANTRY_DEFINE_VECTORS
#undef GANTRY_DEFINE_VECTORS_BUT_PAIR

namespace gantry::detail::host {

template <class T>
inline constexpr bool is_number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class A, class B>
using common_number = std::common_type_t<std::enable_if_t<is_number<A>, A>, std::enable_if_t<is_number<B>, B>>;

}  // namespace gantry::detail::host

template <class A, class B, class T = gantry::detail::host::common_number<A, B>>
T min(A a, B b) {
  const T x = a, y = b;
  return y < x || isnan(+x) ? y : x;  // A NaN loses, as in fmin.
}

template <class A, class B, class T = gantry::detail::host::common_number<A, B>>
T max(A a, B b) {
  const T x = a, y = b;
  return y > x || isnan(+x) ? y : x;
}

// A program may have a host function with the name of a device's own. A template gives way to it.
#define GANTRY_BUILTIN template <int = 0>

GANTRY_BUILTIN float rsqrtf(float x) { return 1.0f / sqrtf(x); }
GANTRY_BUILTIN double rsqrt(double x) { return 1.0 / sqrt(x); }
GANTRY_BUILTIN float __fdividef(float x, float y) { return x / y; }
GANTRY_BUILTIN float __saturatef(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }

// glibc declares these names and exports none of them.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __sincosf sincosf

GANTRY_BUILTIN int __popc(unsigned x) { return __builtin_popcount(x); }
GANTRY_BUILTIN int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
GANTRY_BUILTIN int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
GANTRY_BUILTIN int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
GANTRY_BUILTIN int __ffs(int x) { return __builtin_ffs(x); }
GANTRY_BUILTIN int __ffsll(long long x) { return __builtin_ffsll(x); }

GANTRY_BUILTIN int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
GANTRY_BUILTIN unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
GANTRY_BUILTIN float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
GANTRY_BUILTIN float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
GANTRY_BUILTIN long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
GANTRY_BUILTIN double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

template <class T>
__attribute__((always_inline)) inline T __ldg(const T* address) {
  return *address;
}

/// The played device's clock ticks once a nanosecond.
long long clock64();
