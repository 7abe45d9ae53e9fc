// A rule says what state one of level 1's reductions keeps, how a term is added to it, and how it becomes the result.
// An empty state is all zeros.
#pragma once

#include <bit>

#include "kernels/core/numbers.hpp"

namespace gantry::detail {

template <class T>
struct dot_rule {
  using state = T;
  static constexpr bool reads_y = true, is_sum = true;

  bool conjugates_x;

  __device__ void add(state& sum, T x, T y, std::int64_t /*i*/) const { sum += conjugate_if(conjugates_x, x) * y; }
  __device__ static state merge(state a, state b) { return a + b; }
  __device__ static T result(state sum) { return sum; }
};

template <class T>
struct asum_rule {
  using state = real_of<T>;
  static constexpr bool reads_y = false, is_sum = true;

  bool unused;

  __device__ static void add(state& sum, T x, T /*y*/, std::int64_t /*i*/) { sum += sum_of_magnitudes(x); }
  __device__ static state merge(state a, state b) { return a + b; }
  __device__ static state result(state sum) { return sum; }
};

/// Blue's method: squares that would overflow or underflow are scaled, and summed apart from the others.
template <class T>
struct nrm2_rule {
  using real = real_of<T>;
  struct state {
    real small, middling, large;
  };
  static constexpr bool reads_y = false, is_sum = true;

  bool unused;

  __device__ static void add(state& sums, T x, T /*y*/, std::int64_t /*i*/) {
    add_square(sums, std::fabs(real_part(x)));
    if constexpr (is_complex_number<T>) add_square(sums, std::fabs(x.imaginary));
  }

  __device__ static state merge(state a, state b) {
    return {a.small + b.small, a.middling + b.middling, a.large + b.large};
  }

  __device__ static real result(state sums) {
    if (sums.large > 0) return std::sqrt(sums.large + sums.middling * shrink * shrink) / shrink;
    return std::hypot(std::sqrt(sums.middling), std::sqrt(sums.small) / grow);
  }

 private:
  // In each range, every square is normal, and 2^58 of them still add up to a finite number.
  static constexpr bool is_f32 = sizeof(real) == 4;
  static constexpr real least = is_f32 ? 0x1p-61 : 0x1p-480, grow = is_f32 ? 0x1p88 : 0x1p600;
  static constexpr real most = is_f32 ? 0x1p33 : 0x1p480, shrink = is_f32 ? 0x1p-94 : 0x1p-544;

  /// A NaN goes to the middle range.
  __device__ static void add_square(state& sums, real x) {
    const real grown = x < least ? x * grow : 0, shrunk = x > most ? x * shrink : 0;
    const real kept = x < least || x > most ? 0 : x;
    sums = merge(sums, {grown * grown, kept * kept, shrunk * shrunk});
  }
};

/// Magnitudes have the same order as their bits. A rank is those bits or, for a minimum, their complement. A NaN ranks
/// above all, and a rank of 0 means that there is no element.
template <class T>
struct extreme_rule {
  using rank_type = std::conditional_t<sizeof(real_of<T>) == 4, std::uint32_t, std::uint64_t>;
  struct state {
    std::uint64_t rank;
    std::int64_t position;  ///< It counts from 1.
  };
  static constexpr bool reads_y = false, is_sum = false;

  bool seeks_smallest;

  /// A thread meets its elements in order, and so keeps the first of equals.
  __device__ void add(state& best, T x, T /*y*/, std::int64_t i) const {
    const real_of<T> magnitude = sum_of_magnitudes(x);
    const auto bits = std::bit_cast<rank_type>(magnitude);
    const rank_type top = ~rank_type{0};
    const rank_type rank = std::isnan(magnitude) ? top : seeks_smallest ? top - 1 - bits : bits + 1;
    if (rank > static_cast<rank_type>(best.rank)) best = {rank, i + 1};
  }

  __device__ static state merge(state a, state b) {
    return b.rank > a.rank || (b.rank == a.rank && b.position < a.position) ? b : a;
  }

  __device__ static std::int64_t result(state best) { return best.position; }
};

}  // namespace gantry::detail
