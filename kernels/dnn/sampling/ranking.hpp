// Orders logits as integers, so that a maximum also finds its place.
#pragma once

#include "kernels/arch/common/instructions.hpp"

namespace gantry::detail {

/// These compare as the floats do, except that every NaN is the largest. Both zeros have one rank, and no float has 0.
__device__ __forceinline__ std::uint32_t rank_of(float value) {
  const std::uint32_t bits = __float_as_uint(value + 0.0f);
  return std::isnan(value) ? ~0u : bits >> 31 != 0 ? ~bits : bits | 1u << 31;
}

__device__ __forceinline__ float value_of_rank(std::uint32_t rank) {
  return __uint_as_float(rank >> 31 != 0 ? rank ^ 1u << 31 : ~rank);
}

/// Among equal values, the first has the largest of these.
struct ranked_index {
  std::uint64_t bits;  ///< It has no default, so that it may be __shared__. 0 is below all.

  __device__ static ranked_index of(float value, int index) {
    return {std::uint64_t{rank_of(value)} << 32 | ~static_cast<std::uint32_t>(index)};
  }
  __device__ static ranked_index larger(ranked_index a, ranked_index b) { return a.bits > b.bits ? a : b; }

  [[nodiscard]] __device__ float value() const { return value_of_rank(static_cast<std::uint32_t>(bits >> 32)); }
  [[nodiscard]] __device__ int index() const { return static_cast<int>(~static_cast<std::uint32_t>(bits)); }
};

}  // namespace gantry::detail
