// NVIDIA's mma.sync instructions, as matrix cores in the sense of matrix_cores.hpp.
#pragma once

#include "kernels/arch/common/fragments.hpp"

#if !defined(__CUDACC__) && !defined(__HIP__)
#include "kernels/arch/host/matrix_instructions.hpp"
#endif

namespace gantry::detail {

struct mma_sync_core {
  static constexpr int lanes = 32, packs = 2;  ///< `packs` is the share of a slab that each lane holds.
  static constexpr bool has_tf32 = true;

  using slab = std::array<pack, packs>;
  template <class Sum>
  using sums = std::array<Sum, 8>;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % lanes); }
  __device__ static int row_of(int held_pack) { return lane() / 4 + 8 * held_pack; }
  __device__ static int chunk() { return lane() % 4; }
  __device__ static sum_position position_of(int sum) {
    return {lane() / 4 + sum / 2 % 2 * 8, sum / 4 * 8 + lane() % 4 * 2 + sum % 2};
  }

  /// f32 stands for tf32.
  template <data_type Left, data_type Right, class Sum>
  __device__ __forceinline__ static void multiply_add(sums<Sum>& d, slab left, slab right) {
    // The instruction drops an f32's last 13 bits, which would bias every product. This factor adds half of their range
    // on average, and never all of it. cvt.rna would take four instructions.
    if constexpr (Left == data_type::f32) {
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        std::uint32_t& word = (i < 8 ? left : right)[i / 4 % 2].words[i % 4];
        word = __float_as_uint(__uint_as_float(word) * (1 + 0.72f * 0x1p-11f));
      }
    }
    multiply_as_given<Left, Right>(d, left, right);
  }

  /// Each f32 as the sum of two tf32, to within 2^-22 of it. From 2^115 on, the parts are not finite.
  struct split_slab {
    slab high, low;
  };
  __device__ __forceinline__ static split_slab split(const slab& whole) {
    split_slab parts;
#pragma unroll
    for (int i = 0; i < 4 * packs; ++i) {
      const float value = __uint_as_float(whole[i / 4].words[i % 4]);
      const float high = fmaf(value, -0x1p13f, value * (0x1p13f + 1));  // Veltkamp's splitting.
      parts.high[i / 4].words[i % 4] = __float_as_uint(high);
      parts.low[i / 4].words[i % 4] = __float_as_uint(value - high);
    }
    return parts;
  }

  /// Sums of such slabs' products. Each instruction rounds towards 0, so the corrections are summed apart.
  struct split_sums {
    sums<float> large, small;

    __device__ __forceinline__ void add(const split_slab& left, const split_slab& right) {
      multiply_as_given<data_type::f32, data_type::f32>(small, left.low, right.high);
      multiply_as_given<data_type::f32, data_type::f32>(large, left.high, right.high);
      multiply_as_given<data_type::f32, data_type::f32>(small, left.high, right.low);
    }
    __device__ float operator[](int i) const { return large[i] + small[i]; }
  };

  /// Loads a slab from shared memory, into which `pack_at(row, chunk)` points.
  template <bool IsLeft, class PackAt>
  __device__ __forceinline__ static slab load_along_k(PackAt pack_at) {
    return load_slab<IsLeft, false>([&](int half, int chunk, int row) { return pack_at(8 * half + row, chunk); });
  }

  /// Loads and transposes a slab of 16-bit elements. `pack_at(depth, half)` points to the rows from 8 half to 8 half +
  /// 7.
  template <bool IsLeft, class PackAt>
  __device__ __forceinline__ static slab load_across_k(PackAt pack_at) {
    return load_slab<IsLeft, true>([&](int half, int chunk, int row) { return pack_at(8 * chunk + row, half); });
  }

  /// Reads a slab of 32-bit elements that `word_at(row, depth)` gives one by one.
  template <class WordAt>
  __device__ __forceinline__ static slab load_words(WordAt word_at) {
    slab loaded;
#pragma unroll
    for (int i = 0; i < 4 * packs; ++i) loaded[i / 4].words[i % 4] = word_at(row_of(i / 4), i % 4 * 4 + chunk());
    return loaded;
  }

 private:
  template <data_type Left, data_type Right, class Sum>
  __device__ __forceinline__ static void multiply_as_given(sums<Sum>& d, const slab& left, const slab& right) {
#pragma unroll
    for (int w = 0; w < 4; w += 2) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        instruction<Left, Right>(&d[4 * half],
                                 {left[0].words[w], left[1].words[w], left[0].words[w + 1], left[1].words[w + 1]},
                                 {right[half].words[w], right[half].words[w + 1]});
      }
    }
  }

  template <data_type Left, data_type Right, class Sum>
  __device__ __forceinline__ static void instruction([[maybe_unused]] Sum* d,
                                                     [[maybe_unused]] const std::array<std::uint32_t, 4>& a,
                                                     [[maybe_unused]] const std::array<std::uint32_t, 2>& b) {
#if !defined(__CUDACC__)
    host::mma_sync<Left, Right>(d, a, b);
#elif __CUDA_ARCH__ >= 800
    // clang-format off
#define GANTRY_MMA(left_type, right_type, shape, types, kind)                                                          \
    if constexpr (Left == data_type::left_type && Right == data_type::right_type)                                      \
      asm("mma.sync.aligned." shape ".row.col." types                                                                  \
          " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                           \
          : kind(d[0]), kind(d[1]), kind(d[2]), kind(d[3])                                                             \
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
    // clang-format on
    GANTRY_MMA(f16, f16, "m16n8k16", "f32.f16.f16.f32", "+f");
    GANTRY_MMA(bf16, bf16, "m16n8k16", "f32.bf16.bf16.f32", "+f");
    GANTRY_MMA(f32, f32, "m16n8k8", "f32.tf32.tf32.f32", "+f");
    GANTRY_MMA(s8, s8, "m16n8k32", "s32.s8.s8.s32", "+r");
    GANTRY_MMA(s8, u8, "m16n8k32", "s32.s8.u8.s32", "+r");
    GANTRY_MMA(u8, s8, "m16n8k32", "s32.u8.s8.s32", "+r");
    GANTRY_MMA(u8, u8, "m16n8k32", "s32.u8.u8.s32", "+r");
#undef GANTRY_MMA
#else
    platform::trap();
#endif
  }

  /// A slab is 8 matrices of 8 rows by one chunk. Each side's are loaded in the order that its registers must be in.
  template <bool IsLeft, bool Transposes, class RowAt>
  __device__ __forceinline__ static slab load_slab(RowAt row_at) {
    const auto half_of = [](int matrix) { return IsLeft ? matrix % 2 : matrix / 2; };
    const auto chunk_of = [](int matrix) { return IsLeft ? matrix / 2 : matrix % 2; };
    slab loaded;
#pragma unroll
    for (int first = 0; first < 4; first += 2) {
      const auto words =
          load_matrices<Transposes>(row_at(half_of(lane() / 8), first + chunk_of(lane() / 8), lane() % 8));
#pragma unroll
      for (int matrix = 0; matrix < 4; ++matrix)
        loaded[half_of(matrix)].words[first + chunk_of(matrix)] = words[matrix];
    }
    return loaded;
  }

  template <bool Transposes>
  __device__ __forceinline__ static std::array<std::uint32_t, 4> load_matrices([[maybe_unused]] const pack* row) {
    std::array<std::uint32_t, 4> words{};
#if !defined(__CUDACC__)
    words = host::load_matrices(row, Transposes);
#elif __CUDA_ARCH__ >= 800
#define GANTRY_LDMATRIX(modifier)                                                             \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])               \
               : "r"(shared_address(row))                                                     \
               : "memory")
    if constexpr (Transposes) GANTRY_LDMATRIX(".trans");
    if constexpr (!Transposes) GANTRY_LDMATRIX("");
#undef GANTRY_LDMATRIX
#else
    platform::trap();
#endif
    return words;
  }
};

/// An H100 runs m16n8k4 in 16 clocks, but a warp can issue only one in 26. So this takes m16n8k8.
struct f64_mma_sync_core {
  static constexpr int lanes = 32, depth = 8, held_left = 4, held_right = 4;

  template <class Real>
  using sum = double;

  template <bool IsLeft>
  __device__ static slab_position first_held() {
    return {mma_sync_core::row_of(0), mma_sync_core::chunk()};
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

}  // namespace gantry::detail
