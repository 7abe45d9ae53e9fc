// Division by something that is known in advance.
#pragma once

#include <bit>

#include "kernels/core/codes.hpp"

namespace gantry::detail {

/// Divides a number below 2^31 by a multiplication and a shift.
class divisor {
 public:
  divisor() = default;

  /// From 1 to 2^31.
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

/// Each value over `by`, rounded as a division would round it, except that a quotient below 2^-40 may be off by an ulp.
///
/// A product with the rounded reciprocal, corrected once by its remainder, is the rounded quotient. That is 3
/// instructions for about 10, wherever nothing can overflow.
template <std::size_t N>
__device__ __forceinline__ std::array<float, N> divided(std::array<float, N> values, float by) {
  float largest = by;
#pragma unroll
  for (std::size_t i = 0; i < N; ++i) largest = fmaxf(largest, fabsf(values[i]));
  if (by >= 0x1p-60f && largest <= 0x1p60f) {
    const float reciprocal = 1 / by;
    return run_of<float, N>([&](int i) {
      const float estimate = values[i] * reciprocal;
      return fmaf(-fmaf(estimate, by, -values[i]), reciprocal, estimate);  // These signs keep that of a zero.
    });
  }
  // Rolled, for the size of the code. The values rotate, which keeps them in registers.
#pragma unroll 1
  for (std::size_t turn = 0; turn < N; ++turn) {
    const float quotient = values[0] / by;
    values = run_of<float, N>([&](int i) { return i + 1 < static_cast<int>(N) ? values[(i + 1) % N] : quotient; });
  }
  return values;
}

}  // namespace gantry::detail
