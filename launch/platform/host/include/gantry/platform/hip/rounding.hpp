// Arithmetic and conversions in each of the four rounding modes: _rn, _rz, _ru and _rd.
#pragma once

#include <gantry/platform/hip.hpp>

#include <cfenv>
#include <limits>

namespace gantry::detail::host {

/// The operands and the result are volatile, or the compiler would move the operation out of the mode, or fuse it.
template <int Mode, class Result, class Operation, class... Operands>
Result rounded(Operation operation, Operands... operands) {
  if constexpr (Mode != FE_TONEAREST) std::fesetround(Mode);
  const auto reread = [](auto operand) {
    const volatile auto stored = operand;
    return stored;
  };
  const volatile auto result = static_cast<Result>(operation(reread(operands)...));
  if constexpr (Mode != FE_TONEAREST) std::fesetround(FE_TONEAREST);
  return result;
}

/// It saturates, and a NaN becomes 0.
template <int Mode, class Integer>
Integer to_integer(double x) {
  using limits = std::numeric_limits<Integer>;
  const double whole = Mode == FE_TONEAREST  ? rint(x)
                       : Mode == FE_UPWARD   ? ceil(x)
                       : Mode == FE_DOWNWARD ? floor(x)
                                             : trunc(x);
  if (whole >= static_cast<double>(limits::max())) return limits::max();
  return whole > static_cast<double>(limits::min()) ? static_cast<Integer>(whole) : isnan(x) ? 0 : limits::min();
}

}  // namespace gantry::detail::host

#define GANTRY_IN_EACH_MODE(define, name, ...)                                               \
  define(name##_rn, FE_TONEAREST, __VA_ARGS__) define(name##_rz, FE_TOWARDZERO, __VA_ARGS__) \
      define(name##_ru, FE_UPWARD, __VA_ARGS__) define(name##_rd, FE_DOWNWARD, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_UNARY(name, mode, To, From, result)                                    \
  GANTRY_BUILTIN To name(From a) {                                                    \
    return gantry::detail::host::rounded<mode, To>([](From x) { return result; }, a); \
  }
#define GANTRY_BINARY(name, mode, T, op)                                                  \
  GANTRY_BUILTIN T name(T a, T b) {                                                       \
    return gantry::detail::host::rounded<mode, T>([](T x, T y) { return x op y; }, a, b); \
  }
#define GANTRY_FUSED(name, mode, T)                                                                     \
  GANTRY_BUILTIN T name(T a, T b, T c) {                                                                \
    return gantry::detail::host::rounded<mode, T>([](T x, T y, T z) { return fma(x, y, z); }, a, b, c); \
  }
#define GANTRY_TO_INTEGER(name, mode, To, From) \
  GANTRY_BUILTIN To name(From x) { return gantry::detail::host::to_integer<mode, To>(x); }

#define GANTRY_DEFINE_ARITHMETIC(prefix, T)                   \
  GANTRY_IN_EACH_MODE(GANTRY_BINARY, prefix##add, T, +)       \
  GANTRY_IN_EACH_MODE(GANTRY_BINARY, prefix##sub, T, -)       \
  GANTRY_IN_EACH_MODE(GANTRY_BINARY, prefix##mul, T, *)       \
  GANTRY_IN_EACH_MODE(GANTRY_BINARY, prefix##div, T, /)       \
  GANTRY_IN_EACH_MODE(GANTRY_UNARY, prefix##rcp, T, T, 1 / x) \
  GANTRY_IN_EACH_MODE(GANTRY_UNARY, prefix##sqrt, T, T, sqrt(x))

#define GANTRY_DEFINE_CONVERSIONS(name, T)                           \
  GANTRY_IN_EACH_MODE(GANTRY_TO_INTEGER, __float2##name, T, float)   \
  GANTRY_IN_EACH_MODE(GANTRY_TO_INTEGER, __double2##name, T, double) \
  GANTRY_IN_EACH_MODE(GANTRY_UNARY, __##name##2float, float, T, x)   \
  GANTRY_IN_EACH_MODE(GANTRY_UNARY, __##name##2double, double, T, x)
// NOLINTEND(bugprone-macro-parentheses)

GANTRY_DEFINE_ARITHMETIC(__f, float)
GANTRY_DEFINE_ARITHMETIC(__d, double)
GANTRY_IN_EACH_MODE(GANTRY_FUSED, __fmaf, float)
GANTRY_IN_EACH_MODE(GANTRY_FUSED, __fma, double)

GANTRY_DEFINE_CONVERSIONS(int, int)
GANTRY_DEFINE_CONVERSIONS(uint, unsigned)
GANTRY_DEFINE_CONVERSIONS(ll, long long)
GANTRY_DEFINE_CONVERSIONS(ull, unsigned long long)
GANTRY_IN_EACH_MODE(GANTRY_UNARY, __double2float, float, double, x)

#undef GANTRY_DEFINE_CONVERSIONS
#undef GANTRY_DEFINE_ARITHMETIC
#undef GANTRY_TO_INTEGER
#undef GANTRY_FUSED
#undef GANTRY_BINARY
#undef GANTRY_UNARY
