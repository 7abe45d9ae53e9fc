#pragma once

#include <array>
#include <bit>
#include <cmath>

#include "kernels/core/numbers.hpp"

namespace gantry::detail {

/// Kahan's compensated sum, whose error does not grow with the count of terms. A plain f32 sum of ones stops at 2^24.
/// Kernels add up a few terms plainly and then add that here, so it costs next to nothing.
///
/// T is a number, or a struct of several. Start from `{}`: it has no initialisers, so that it can be `__shared__`.
template <class T, class Real = real_of<T>>
struct long_sum {
  T sum, excess;

  /// A sum that is known to be short may go without the compensation.
  __device__ __forceinline__ void add(T term, bool compensates = true) {
    using parts = std::array<Real, sizeof(T) / sizeof(Real)>;  // NOLINT(bugprone-sizeof-expression): T may be Real
    auto sums = std::bit_cast<parts>(sum), excesses = std::bit_cast<parts>(excess);
    if (!compensates) {
#pragma unroll
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += std::bit_cast<parts>(term)[i];
      sum = std::bit_cast<T>(sums);
      return;
    }
#pragma unroll
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const Real corrected = std::bit_cast<parts>(term)[i] - excesses[i], next = sums[i] + corrected;
      const Real error = (next - sums[i]) - corrected;
      excesses[i] = std::isfinite(error) ? error : 0;  // Otherwise an infinite sum would turn into NaN.
      sums[i] = next;
    }
    sum = std::bit_cast<T>(sums);
    excess = std::bit_cast<T>(excesses);
  }
};

/// Returns whether a sum of squares, or a variance, is finite and has lost nothing to underflow. If not, kernels
/// compute it again in f64.
__device__ __forceinline__ bool is_safe_square(float square) { return square >= 0x1p-100f && square <= 0x1p127f; }

/// Returns NaN if any value is not finite, and otherwise 0. It costs one instruction for two values, and values past
/// 10^19 may give NaN too.
template <int Count, class ValueAt>
__device__ __forceinline__ float nan_unless_finite(ValueAt value_at) {
  float probe = 0;
#pragma unroll
  for (int i = 0; i < Count; i += 2) probe = fmaf(value_at(i), value_at(std::min(i + 1, Count - 1)), probe);
  return probe * 0;
}

}  // namespace gantry::detail
