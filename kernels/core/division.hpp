// Division by something that is known in advance.
#pragma once

#include <bit>

#include "kernels/core/codes.hpp"

namespace gantry::detail {

/// Divides a number below 2^31 by a multiplication and a shift.
class divisor {
 public:
  divisor() = default;

  /// The value must lie from 1 to 2^31.
  constexpr explicit divisor(std::int64_t value)
      : value_(static_cast<std::uint32_t>(value)),
        shift_(31 + std::bit_width(value_ - 1)),
        multiplier_(static_cast<std::uint32_t>(((std::uint64_t{1} << shift_) + value_ - 1) / value_)) {}

  [[nodiscard]] constexpr std::uint32_t value() const { return value_; }

  friend constexpr std::uint32_t operator/(std::uint32_t n, const divisor& by) {
    return static_cast<std::uint32_t>(std::uint64_t{n} * by.multiplier_ >> by.shift_);
  }

  friend constexpr std::uint32_t operator%(std::uint32_t n, const divisor& by) { return n - n / by * by.value_; }

 private:
  std::uint32_t value_ = 1, shift_ = 31, multiplier_ = 1u << 31;
};

/// Does the same for any index or count, at about twice the cost.
class wide_divisor {
 public:
  wide_divisor() = default;

  constexpr explicit wide_divisor(std::int64_t value)
      : value_(value),
        shift_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value - 1)))),
        multiplier_(static_cast<std::uint64_t>(((__uint128_t{1} << (63 + shift_)) + value - 1) / value)) {}

  [[nodiscard]] constexpr std::int64_t value() const { return value_; }

  friend constexpr std::int64_t operator/(std::int64_t n, const wide_divisor& by) {
    const auto high =
        static_cast<std::uint64_t>(__uint128_t{static_cast<std::uint64_t>(n) << 1} * by.multiplier_ >> 64);
    return static_cast<std::int64_t>(high >> by.shift_);
  }

 private:
  std::int64_t value_ = 1;
  int shift_ = 0;
  std::uint64_t multiplier_ = std::uint64_t{1} << 63;
};

/// Divides each value by `by`, and rounds as a division would, except that a quotient below 2^-40 may be off by an ulp.
///
/// Multiplying by the rounded reciprocal, and correcting once by the remainder, gives the rounded quotient. That takes
/// 3 instructions in place of about 10, wherever nothing can overflow.
template <std::size_t N>
__device__ __forceinline__ std::array<float, N> divided(std::array<float, N> values, float by) {
  float largest = by;
#pragma unroll
  for (std::size_t i = 0; i < N; ++i) largest = fmaxf(largest, fabsf(values[i]));
  if (by >= 0x1p-60f && largest <= 0x1p60f) {
    const float reciprocal = 1 / by;
    return run_of<float, N>([&](int i) {
      const float estimate = values[i] * reciprocal;
      return fmaf(-fmaf(estimate, by, -values[i]), reciprocal, estimate);  // These signs preserve the sign of a zero.
    });
  }
  // The loop stays rolled to keep the code small. The values rotate, which keeps them in registers.
#pragma unroll 1
  for (std::size_t pass = 0; pass < N; ++pass) {
    const float quotient = values[0] / by;
    values = run_of<float, N>([&](int i) { return i + 1 < static_cast<int>(N) ? values[(i + 1) % N] : quotient; });
  }
  return values;
}

}  // namespace gantry::detail
