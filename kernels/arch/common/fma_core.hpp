#pragma once

#include "kernels/arch/common/fragments.hpp"

namespace gantry::detail {

/// A matrix core made of plain multiply-adds, for devices whose f64 matrix instructions are slow or missing. Its lanes
/// exchange nothing.
struct fma_core {
  static constexpr int lanes = 32, depth = 1, held_left = 2, held_right = 4;

  template <class Real>
  using sum = Real;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % lanes); }
  __device__ static sum_position position_of(int i) { return {lane() / 4 + i / 4 * 8, lane() % 4 + i % 4 * 4}; }

  template <bool IsLeft>
  __device__ static slab_position first_held() {
    return {IsLeft ? lane() / 4 : lane() % 4, 0};
  }

  template <bool IsLeft>
  static constexpr slab_position next_held(int i) {
    return {(IsLeft ? 8 : 4) * i, 0};
  }

  template <class Real>
  __device__ __forceinline__ static void multiply_add(std::array<Real, 8>& d, const std::array<Real, 2>& left,
                                                      const std::array<Real, 4>& right) {
#pragma unroll
    for (int i = 0; i < 8; ++i) d[i] += left[i / 4] * right[i % 4];
  }
};

}  // namespace gantry::detail
