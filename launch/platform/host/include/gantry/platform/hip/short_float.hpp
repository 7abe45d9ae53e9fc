// One template is both of HIP's 16-bit floats. Each operation is done in a double, and rounded once.
#pragma once

#include <gantry/platform/hip/rounding.hpp>

#include <cstdint>
#include <type_traits>

namespace gantry::detail::host {

template <int ExponentBits>
struct short_float_bits {
  unsigned short x;
};

template <int ExponentBits>
class short_float {
 public:
  short_float() = default;
  constexpr short_float(short_float_bits<ExponentBits> raw) : code_(raw.x) {}

  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  constexpr short_float(T value) : short_float(round(static_cast<double>(value), FE_TONEAREST)) {}

  template <int OtherBits>
  constexpr explicit short_float(short_float<OtherBits> other) : short_float(float{other}) {}

  constexpr operator short_float_bits<ExponentBits>() const { return {code_}; }
  constexpr operator float() const { return widen(code_); }

  [[nodiscard]] constexpr unsigned short bits() const { return code_; }
  static constexpr short_float from_bits(unsigned code) {
    return short_float_bits<ExponentBits>{static_cast<unsigned short>(code)};
  }

  static constexpr short_float round(double value, int mode) {
    const auto bits = __builtin_bit_cast(std::uint64_t, value);
    const unsigned sign = bits >> 48 & 0x8000;
    const int exponent = static_cast<int>(bits >> 52 & 0x7FF) - 1023;
    const std::uint64_t fraction = bits & ((std::uint64_t{1} << 52) - 1);
    if (exponent == 1024) return from_bits(fraction != 0 ? 0x7FFF : sign | infinity);

    const std::uint64_t significand = exponent > -1023 ? fraction | std::uint64_t{1} << 52 : fraction;
    const int scale = exponent > 1 - bias ? exponent : 1 - bias, lost = 52 - fraction_bits + scale - exponent;
    const std::uint64_t unit = std::uint64_t{1} << (lost < 63 ? lost : 63), kept = significand / unit,
                        rest = significand % unit;
    const bool is_outward = mode == (sign != 0 ? FE_DOWNWARD : FE_UPWARD);
    const bool goes_up = mode == FE_TONEAREST ? rest + kept % 2 > unit / 2 : is_outward && rest != 0;
    const std::uint64_t code =
        (static_cast<std::uint64_t>(scale + bias - 1) << fraction_bits) + kept + (goes_up ? 1 : 0);
    return from_bits(sign | (code < infinity ? code : mode == FE_TONEAREST || is_outward ? infinity : infinity - 1));
  }

  constexpr short_float& operator+=(short_float other) { return *this = double{*this} + double{other}; }
  constexpr short_float& operator-=(short_float other) { return *this = double{*this} - double{other}; }
  constexpr short_float& operator*=(short_float other) { return *this = double{*this} * double{other}; }
  constexpr short_float& operator/=(short_float other) { return *this = double{*this} / double{other}; }
  constexpr short_float& operator++() { return *this += 1; }
  constexpr short_float& operator--() { return *this -= 1; }
  constexpr short_float operator-() const { return from_bits(code_ ^ 0x8000); }

 private:
  static constexpr int fraction_bits = 15 - ExponentBits, bias = (1 << (ExponentBits - 1)) - 1;
  static constexpr unsigned infinity = 0x7FFF >> fraction_bits << fraction_bits;

  static constexpr float widen(unsigned code) {
    if constexpr (ExponentBits == 8) return __builtin_bit_cast(float, code << 16);
    const unsigned size = code & 0x7FFF, sign = (code & 0x8000) << 16;
    if (size >> fraction_bits == 0) return static_cast<float>(size) * (sign != 0 ? -0x1p-24f : 0x1p-24f);
    return __builtin_bit_cast(float, sign | ((size << 13) + ((size >= infinity ? 224 : 112) << 23)));
  }

  unsigned short code_;
};

template <int ExponentBits>
struct alignas(4) short_float_pair {
  short_float<ExponentBits> x, y;

  short_float_pair() = default;
  constexpr explicit short_float_pair(short_float<ExponentBits> both) : x(both), y(both) {}
  constexpr short_float_pair(short_float<ExponentBits> low, short_float<ExponentBits> high) : x(low), y(high) {}

  constexpr short_float_pair operator-() const { return {-x, -y}; }
  constexpr bool operator==(short_float_pair other) const { return x == other.x && y == other.y; }
  constexpr bool operator!=(short_float_pair other) const { return !(*this == other); }
};

// With any other number, a short float acts as a float.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_DEFINE_OPERATOR(op)                                                               \
  template <int E>                                                                               \
  constexpr short_float<E> operator op(short_float<E> a, short_float<E> b) {                     \
    return a op## = b;                                                                           \
  }                                                                                              \
  template <int E>                                                                               \
  constexpr short_float_pair<E> operator op(short_float_pair<E> a, short_float_pair<E> b) {      \
    return {a.x op b.x, a.y op b.y};                                                             \
  }                                                                                              \
  template <int E>                                                                               \
  constexpr short_float_pair<E>& operator op##=(short_float_pair<E>& a, short_float_pair<E> b) { \
    return a = a op b;                                                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)

GANTRY_DEFINE_OPERATOR(+)
GANTRY_DEFINE_OPERATOR(-)
GANTRY_DEFINE_OPERATOR(*)
GANTRY_DEFINE_OPERATOR(/)

#undef GANTRY_DEFINE_OPERATOR

}  // namespace gantry::detail::host

// The tables below are filled in for each type T and its pair P. `one` and `two` name a function for each.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_SHORT_UNARY(T, P, one, two, result) \
  inline T one(T a) {                              \
    const double x = a;                            \
    return result;                                 \
  }                                                \
  inline P two(P a) { return {one(a.x), one(a.y)}; }

#define GANTRY_SHORT_BINARY(T, P, Result, one, two, result) \
  inline Result one(T a, T b) {                             \
    const double x = a, y = b;                              \
    return result;                                          \
  }                                                         \
  inline P two(P a, P b) { return {one(a.x, b.x), one(a.y, b.y)}; }

#define GANTRY_SHORT_OPERATION(T, P, name, op)                          \
  GANTRY_SHORT_BINARY(T, P, T, __h##name, __h##name##2, x op y)         \
  GANTRY_SHORT_BINARY(T, P, T, __h##name##_rn, __h##name##2_rn, x op y) \
  GANTRY_SHORT_BINARY(T, P, T, __h##name##_sat, __h##name##2_sat, fmin(fmax(x op y, 0.0), 1.0))

// The form with a u is also true where an operand is a NaN.
#define GANTRY_SHORT_COMPARISON(T, P, name, op)                                              \
  GANTRY_SHORT_BINARY(T, P, bool, __h##name, __h##name##2, !isunordered(x, y) && x op y)     \
  GANTRY_SHORT_BINARY(T, P, bool, __h##name##u, __h##name##u2, isunordered(x, y) || x op y)  \
  inline bool __hb##name##2(P a, P b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
  inline bool __hb##name##u2(P a, P b) { return __h##name##u(a.x, b.x) && __h##name##u(a.y, b.y); }

#define GANTRY_SHORT_MATH(T, P, name) GANTRY_SHORT_UNARY(T, P, h##name, h2##name, name(x))

#define GANTRY_TO_SHORT(name, mode, T, From) \
  GANTRY_BUILTIN T name(From x) { return T::round(static_cast<double>(x), mode); }
#define GANTRY_FROM_SHORT(name, mode, T, To) \
  GANTRY_BUILTIN To name(T x) { return gantry::detail::host::to_integer<mode, To>(x); }
#define GANTRY_SHORT_CONVERSIONS(T, word, name, Integer)              \
  GANTRY_IN_EACH_MODE(GANTRY_TO_SHORT, __##name##2##word, T, Integer) \
  GANTRY_IN_EACH_MODE(GANTRY_FROM_SHORT, __##word##2##name, T, Integer)

/// `word` is the type's part in a function's name.
#define GANTRY_DEFINE_SHORT_FLOAT(T, P, word)                                                   \
  GANTRY_SHORT_OPERATION(T, P, add, +)                                                          \
  GANTRY_SHORT_OPERATION(T, P, sub, -)                                                          \
  GANTRY_SHORT_OPERATION(T, P, mul, *)                                                          \
  GANTRY_SHORT_BINARY(T, P, T, __hdiv, __h2div, x / y)                                          \
  GANTRY_SHORT_BINARY(T, P, T, __hmin, __hmin2, fmin(x, y))                                     \
  GANTRY_SHORT_BINARY(T, P, T, __hmax, __hmax2, fmax(x, y))                                     \
  GANTRY_SHORT_BINARY(T, P, T, __hmin_nan, __hmin2_nan, isunordered(x, y) ? x + y : fmin(x, y)) \
  GANTRY_SHORT_BINARY(T, P, T, __hmax_nan, __hmax2_nan, isunordered(x, y) ? x + y : fmax(x, y)) \
  GANTRY_SHORT_UNARY(T, P, __hneg, __hneg2, -x)                                                 \
  GANTRY_SHORT_UNARY(T, P, __habs, __habs2, fabs(x))                                            \
  inline T __hfma(T a, T b, T c) { return fma(double{a}, double{b}, double{c}); }               \
  inline P __hfma2(P a, P b, P c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }    \
  inline bool __hisnan(T a) { return isnan(float{a}); }                                         \
  inline P __hisnan2(P a) { return {__hisnan(a.x), __hisnan(a.y)}; }                            \
  inline int __hisinf(T a) { return isinf(float{a}) ? (a < 0 ? -1 : 1) : 0; }                   \
  GANTRY_SHORT_COMPARISON(T, P, eq, ==)                                                         \
  GANTRY_SHORT_COMPARISON(T, P, ne, !=)                                                         \
  GANTRY_SHORT_COMPARISON(T, P, lt, <)                                                          \
  GANTRY_SHORT_COMPARISON(T, P, le, <=)                                                         \
  GANTRY_SHORT_COMPARISON(T, P, gt, >)                                                          \
  GANTRY_SHORT_COMPARISON(T, P, ge, >=)                                                         \
  GANTRY_SHORT_UNARY(T, P, hrcp, h2rcp, 1 / x)                                                  \
  GANTRY_SHORT_MATH(T, P, ceil)                                                                 \
  GANTRY_SHORT_MATH(T, P, cos)                                                                  \
  GANTRY_SHORT_MATH(T, P, exp)                                                                  \
  GANTRY_SHORT_MATH(T, P, exp10)                                                                \
  GANTRY_SHORT_MATH(T, P, exp2)                                                                 \
  GANTRY_SHORT_MATH(T, P, floor)                                                                \
  GANTRY_SHORT_MATH(T, P, log)                                                                  \
  GANTRY_SHORT_MATH(T, P, log10)                                                                \
  GANTRY_SHORT_MATH(T, P, log2)                                                                 \
  GANTRY_SHORT_MATH(T, P, rint)                                                                 \
  GANTRY_SHORT_MATH(T, P, rsqrt)                                                                \
  GANTRY_SHORT_MATH(T, P, sin)                                                                  \
  GANTRY_SHORT_MATH(T, P, sqrt)                                                                 \
  GANTRY_SHORT_MATH(T, P, trunc)                                                                \
  GANTRY_IN_EACH_MODE(GANTRY_TO_SHORT, __float2##word, T, float)                                \
  GANTRY_SHORT_CONVERSIONS(T, word, short, short)                                               \
  GANTRY_SHORT_CONVERSIONS(T, word, ushort, unsigned short)                                     \
  GANTRY_SHORT_CONVERSIONS(T, word, int, int)                                                   \
  GANTRY_SHORT_CONVERSIONS(T, word, uint, unsigned)                                             \
  GANTRY_SHORT_CONVERSIONS(T, word, ll, long long)                                              \
  GANTRY_SHORT_CONVERSIONS(T, word, ull, unsigned long long)                                    \
  inline T __float2##word(float x) { return x; }                                                \
  inline T __double2##word(double x) { return x; }                                              \
  inline float __##word##2float(T x) { return x; }                                              \
  inline T __short_as_##word(short x) { return T::from_bits(x); }                               \
  inline T __ushort_as_##word(unsigned short x) { return T::from_bits(x); }                     \
  inline short __##word##_as_short(T x) { return static_cast<short>(x.bits()); }                \
  inline unsigned short __##word##_as_ushort(T x) { return x.bits(); }                          \
  inline P make_##word##2(T x, T y) { return {x, y}; }                                          \
  inline P __halves2##word##2(T x, T y) { return {x, y}; }                                      \
  inline P __##word##2##word##2(T x) { return {x, x}; }                                         \
  inline P __float2##word##2_rn(float x) { return {x, x}; }                                     \
  inline P __floats2##word##2_rn(float x, float y) { return {x, y}; }                           \
  inline P __float22##word##2_rn(float2 a) { return {a.x, a.y}; }                               \
  inline float2 __##word##22float2(P a) { return {a.x, a.y}; }                                  \
  inline float __low2float(P a) { return a.x; }                                                 \
  inline float __high2float(P a) { return a.y; }                                                \
  inline T __low2##word(P a) { return a.x; }                                                    \
  inline T __high2##word(P a) { return a.y; }                                                   \
  inline P __low2##word##2(P a) { return {a.x, a.x}; }                                          \
  inline P __high2##word##2(P a) { return {a.y, a.y}; }                                         \
  inline P __lows2##word##2(P a, P b) { return {a.x, b.x}; }                                    \
  inline P __highs2##word##2(P a, P b) { return {a.y, b.y}; }                                   \
  inline P __lowhigh2highlow(P a) { return {a.y, a.x}; }
// NOLINTEND(bugprone-macro-parentheses)
