// The f64 matrix instructions and plain fused multiply-adds behind one face: a warp adds the product of two slabs to
// 16 by 16 sums. A slab is 16 lines by `depth` places along k. Each core says where in it a lane's first element is,
// and how far from that its others are.
#pragma once

#include "kernels/core/primitives/matrix_cores.hpp"

namespace gantry::detail {

struct slab_position {
  int line, depth;
};

/// For devices whose f64 matrix instructions are slow or missing. No lane needs another.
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

#if !defined(__HIP__)

/// An H100 runs m16n8k4 in 16 clocks, but a warp can issue only one in 26. So this takes m16n8k8.
struct f64_mma_sync_core {
  static constexpr int lanes = 32, depth = 8, held_left = 4, held_right = 4;

  template <class Real>
  using sum = double;

  template <bool IsLeft>
  __device__ static slab_position first_held() {
    return {mma_sync_core::line_of(0), mma_sync_core::chunk()};
  }

  template <bool IsLeft>
  static constexpr slab_position next_held(int i) {
    return {i % 2 * 8, i / 2 * 4};
  }

  __device__ static sum_position position_of(int i) { return mma_sync_core::position_of(i); }

  __device__ __forceinline__ static void multiply_add([[maybe_unused]] std::array<double, 8>& d,
                                                      [[maybe_unused]] const std::array<double, 4>& left,
                                                      [[maybe_unused]] const std::array<double, 4>& right) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#if !defined(__CUDACC__)
      host::mma_sync_f64(&d[4 * half], left, {right[half], right[half + 2]});
#elif __CUDA_ARCH__ >= 900
      asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
          " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+d"(d[4 * half]), "+d"(d[4 * half + 1]), "+d"(d[4 * half + 2]), "+d"(d[4 * half + 3])
          : "d"(left[0]), "d"(left[1]), "d"(left[2]), "d"(left[3]), "d"(right[half]), "d"(right[half + 2]));
#elif __CUDA_ARCH__ >= 800
      for (int i = 0; i < 4; ++i) {
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(d[4 * half + i % 2 * 2]), "+d"(d[4 * half + i % 2 * 2 + 1])
            : "d"(left[i]), "d"(right[half + i / 2 * 2]));
      }
#else
      platform::trap();
#endif
    }
  }
};

#endif
#if !defined(__CUDACC__)

struct f64_mfma_core {
  static constexpr int lanes = 64, depth = 4, held_left = 1, held_right = 1;

  template <class Real>
  using sum = double;

  template <bool IsLeft>
  __device__ static slab_position first_held() {
    return {mfma_core::line_of(0), mfma_core::chunk()};
  }

  template <bool IsLeft>
  static constexpr slab_position next_held(int /*i*/) {
    return {};
  }

  /// Unlike those of the narrower types, a lane's rows lie 4 apart.
  __device__ static sum_position position_of(int i) { return {mfma_core::lane() / 16 + 4 * i, mfma_core::lane() % 16}; }

  __device__ __forceinline__ static void multiply_add([[maybe_unused]] std::array<double, 4>& d,
                                                      [[maybe_unused]] const std::array<double, 1>& left,
                                                      [[maybe_unused]] const std::array<double, 1>& right) {
#if !defined(__HIP__)
    host::mfma_f64(d, left[0], right[0]);
#elif defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
    using doubles = double __attribute__((ext_vector_type(4)));
    d = std::bit_cast<std::array<double, 4>>(
        __builtin_amdgcn_mfma_f64_16x16x4f64(left[0], right[0], std::bit_cast<doubles>(d), 0, 0, 0));
#else
    platform::trap();
#endif
  }
};

#endif

/// Calls `use(core)` with the device's f64 matrix core, where that is about as fast as its fused multiply-adds are in
/// f32. NVIDIA's other GPUs have the instruction too, at a small fraction of that.
template <class Use>
void with_f64_core(const device_capabilities& device, Use use) {
  with_matrix_core(device, [&](auto core) {
#if defined(__CUDACC__)
    if (core.lanes == 32 && (device.architecture == "sm_80" || device.architecture == "sm_90"))
      use(f64_mma_sync_core());
#elif defined(__HIP__)
    if (core.lanes == 64) use(f64_mfma_core());
#else
    core.lanes == 32 ? use(f64_mma_sync_core()) : use(f64_mfma_core());
#endif
  });
}

}  // namespace gantry::detail
