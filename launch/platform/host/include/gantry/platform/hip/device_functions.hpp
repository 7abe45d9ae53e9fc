// The built-in functions that HIP programs use, beyond those that Gantry itself does.
#pragma once

#include <gantry/platform/hip.hpp>
#include <gantry/platform/hip/rounding.hpp>
#include <gantry/platform/hip/special_functions.hpp>

#include <cstdint>
#include <type_traits>

// It needs no rewriting, so an ordinary source can launch too.
#define GANTRY_LAUNCH_GGL(kernel, grid, block, bytes, stream, ...) \
  (::gantry::detail::host::pending_launch(grid, block, bytes, stream), kernel(__VA_ARGS__))

// Integers

GANTRY_BUILTIN unsigned long long __brevll(unsigned long long x) {
  x = (x & 0x5555'5555'5555'5555) << 1 | (x >> 1 & 0x5555'5555'5555'5555);
  x = (x & 0x3333'3333'3333'3333) << 2 | (x >> 2 & 0x3333'3333'3333'3333);
  return __builtin_bswap64((x & 0x0F0F'0F0F'0F0F'0F0F) << 4 | (x >> 4 & 0x0F0F'0F0F'0F0F'0F0F));
}

GANTRY_BUILTIN unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

GANTRY_BUILTIN unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const std::uint64_t bytes = std::uint64_t{high} << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xFF) << 8 * i;
  return result;
}

#define GANTRY_DEFINE_FUNNEL(name, result)                                 \
  GANTRY_BUILTIN unsigned name(unsigned low, unsigned high, unsigned by) { \
    const std::uint64_t both = std::uint64_t{high} << 32 | low;            \
    return static_cast<unsigned>(result);                                  \
  }

GANTRY_DEFINE_FUNNEL(__funnelshift_l, both << by % 32 >> 32)
GANTRY_DEFINE_FUNNEL(__funnelshift_r, both >> by % 32)
GANTRY_DEFINE_FUNNEL(__funnelshift_lc, both << min(by, 32) >> 32)
GANTRY_DEFINE_FUNNEL(__funnelshift_rc, both >> min(by, 32))

#undef GANTRY_DEFINE_FUNNEL

// Each is worked out in a type of twice the width.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_DEFINE_INTEGERS(u, T, Wide, Wider)                                                      \
  GANTRY_BUILTIN T __##u##mul24(T x, T y) {                                                            \
    return static_cast<T>(Wide{T(unsigned(x) << 8) >> 8} * (T(unsigned(y) << 8) >> 8));                \
  }                                                                                                    \
  GANTRY_BUILTIN T __##u##mulhi(T x, T y) { return static_cast<T>(Wide{x} * y >> 32); }                \
  GANTRY_BUILTIN Wide __##u##mul64hi(Wide x, Wide y) { return static_cast<Wide>(Wider{x} * y >> 64); } \
  GANTRY_BUILTIN T __##u##hadd(T x, T y) { return static_cast<T>((Wide{x} + y) >> 1); }                \
  GANTRY_BUILTIN T __##u##rhadd(T x, T y) { return static_cast<T>((Wide{x} + y + 1) >> 1); }           \
  GANTRY_BUILTIN unsigned __##u##sad(T x, T y, unsigned sum) {                                         \
    return sum + unsigned(max(x, y)) - unsigned(min(x, y));                                            \
  }                                                                                                    \
  GANTRY_BUILTIN Wide u##llmin(Wide x, Wide y) { return min(x, y); }                                   \
  GANTRY_BUILTIN Wide u##llmax(Wide x, Wide y) { return max(x, y); }
// NOLINTEND(bugprone-macro-parentheses)

using gantry_unsigned_long_long = unsigned long long;
using gantry_long_long = long long;
GANTRY_DEFINE_INTEGERS(, int, gantry_long_long, __int128_t)
GANTRY_DEFINE_INTEGERS(u, unsigned, gantry_unsigned_long_long, __uint128_t)

#undef GANTRY_DEFINE_INTEGERS

GANTRY_BUILTIN unsigned umin(unsigned x, unsigned y) { return min(x, y); }
GANTRY_BUILTIN unsigned umax(unsigned x, unsigned y) { return max(x, y); }

GANTRY_BUILTIN int __double2hiint(double x) { return static_cast<int>(__double_as_longlong(x) >> 32); }
GANTRY_BUILTIN int __double2loint(double x) { return static_cast<int>(__double_as_longlong(x)); }
GANTRY_BUILTIN double __hiloint2double(int high, int low) {
  return __builtin_bit_cast(double, std::uint64_t{static_cast<unsigned>(high)} << 32 | static_cast<unsigned>(low));
}

// Loads and stores with a hint for the cache, which a CPU does without.

#ifndef __clang__
template <class T>
__attribute__((always_inline)) inline T __builtin_nontemporal_load(const T* address) {
  return *address;
}

template <class T>
__attribute__((always_inline)) inline void __builtin_nontemporal_store(gantry::detail::host::operand<T> value,
                                                                       T* address) {
  *address = value;
}
#endif

// Warps

namespace gantry::detail::host {

/// Calls `use(lane, value)` with the value of each lane that takes part.
template <class T, class Use>
void for_each_offer(std::uint64_t lanes, T value, source_line line, Use use) {
  const std::uint64_t present = ballot(lanes, true, line);
  for (std::uint64_t left = present; left != 0; left &= left - 1)
    use(__builtin_ctzll(left), __shfl_sync(present, value, __builtin_ctzll(left), warpSize, line));
}

}  // namespace gantry::detail::host

template <class T>
unsigned long long __match_any_sync(std::uint64_t lanes, T value, GANTRY_CALLER) {
  unsigned long long alike = 0;
  gantry::detail::host::for_each_offer(lanes, value, line, [&](int lane, T other) {
    if (__builtin_memcmp(&other, &value, sizeof value) == 0) alike |= 1ULL << lane;
  });
  return alike;
}

template <class T>
unsigned long long __match_all_sync(std::uint64_t lanes, T value, int* are_alike, GANTRY_CALLER) {
  const unsigned long long alike = __match_any_sync(lanes, value, line);
  *are_alike = alike == __ballot_sync(lanes, 1, line);
  return *are_alike != 0 ? alike : 0;
}

template <class T>
unsigned long long __match_any(T value, GANTRY_CALLER) {
  return __match_any_sync(__activemask(line), value, line);
}

template <class T>
unsigned long long __match_all(T value, int* are_alike, GANTRY_CALLER) {
  return __match_all_sync(__activemask(line), value, are_alike, line);
}

#define GANTRY_DEFINE_REDUCTION(name, combined)                                           \
  template <class T>                                                                      \
  T __reduce_##name##_sync(std::uint64_t lanes, T value, GANTRY_CALLER) {                 \
    T result{};                                                                           \
    bool is_first = true;                                                                 \
    gantry::detail::host::for_each_offer(lanes, value, line, [&](int /*lane*/, T other) { \
      result = std::exchange(is_first, false) ? other : (combined);                       \
    });                                                                                   \
    return result;                                                                        \
  }

GANTRY_DEFINE_REDUCTION(add, gantry::detail::host::wrapping_sum(result, other))
GANTRY_DEFINE_REDUCTION(min, min(result, other))
GANTRY_DEFINE_REDUCTION(max, max(result, other))
GANTRY_DEFINE_REDUCTION(and, (result & other))
GANTRY_DEFINE_REDUCTION(or, result | other)
GANTRY_DEFINE_REDUCTION(xor, result ^ other)

#undef GANTRY_DEFINE_REDUCTION

inline long long wall_clock64() { return clock64(); }
