// NVIDIA's mma.sync and AMD's MFMA behind one face: a warp adds the product of two slabs to 16 by 16 sums.
//
// A slab is 16 lines by 4 chunks of 16 bytes along k.
#pragma once

#include <array>

#include "kernels/core/loaded_code.hpp"
#include "kernels/core/primitives/instructions.hpp"
#include "kernels/core/types.hpp"

#if !defined(__CUDACC__) && !defined(__HIP__)
#include "kernels/core/primitives/host/matrix_instructions.hpp"
#endif

namespace gantry::detail {

struct sum_position {
  int row, column;
};

#if !defined(__HIP__)

struct mma_sync_core {
  static constexpr int lanes = 32, packs = 2;  ///< Of a slab, in each lane.
  static constexpr bool has_tf32 = true;

  using slab = std::array<pack, packs>;
  template <class Sum>
  using sums = std::array<Sum, 8>;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % lanes); }
  __device__ static int line_of(int held_pack) { return lane() / 4 + 8 * held_pack; }
  __device__ static int chunk() { return lane() % 4; }
  __device__ static sum_position position_of(int sum) {
    return {lane() / 4 + sum / 2 % 2 * 8, sum / 4 * 8 + lane() % 4 * 2 + sum % 2};
  }

  /// f32 stands for tf32.
  template <data_type Left, data_type Right, class Sum>
  __device__ __forceinline__ static void multiply_add(sums<Sum>& d, const slab& left, const slab& right) {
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

  /// From shared memory. `pack_at(line, chunk)` points into it.
  template <bool IsLeft, class PackAt>
  __device__ __forceinline__ static slab load_along_k(PackAt pack_at) {
    return load_slab<IsLeft, false>([&](int half, int chunk, int row) { return pack_at(8 * half + row, chunk); });
  }

  /// For 16-bit elements. `pack_at(depth, half)` points to lines 8 half to 8 half + 7.
  template <bool IsLeft, class PackAt>
  __device__ __forceinline__ static slab load_across_k(PackAt pack_at) {
    return load_slab<IsLeft, true>([&](int half, int chunk, int row) { return pack_at(8 * chunk + row, half); });
  }

 private:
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

  /// A slab is 8 matrices of 8 lines by one chunk. Each side's are loaded in the order that its registers must be in.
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

#endif
#if !defined(__CUDACC__)

struct mfma_core {
  static constexpr int lanes = 64, packs = 1;
  static constexpr bool has_tf32 = false;

  using slab = std::array<pack, packs>;
  template <class Sum>
  using sums = std::array<Sum, 4>;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % lanes); }
  __device__ static int line_of(int /*held_pack*/) { return lane() % 16; }
  __device__ static int chunk() { return lane() / 16; }
  __device__ static sum_position position_of(int sum) { return {lane() / 16 * 4 + sum, lane() % 16}; }

  /// MFMA has no unsigned inputs. A u8 is its low 7 bits, less its top bit read as signed, so it takes two products.
  template <data_type Left, data_type Right, class Sum>
  __device__ __forceinline__ static void multiply_add(sums<Sum>& d, const slab& left, const slab& right) {
    if constexpr (Left == data_type::u8 || Right == data_type::u8) {
      const auto add_part = [&](sums<Sum>& to, std::uint32_t mask) {
        slab part = Left == data_type::u8 ? left : right;
#pragma unroll
        for (std::uint32_t& word : part[0].words) word &= mask;
        if constexpr (Left == data_type::u8) {
          multiply_add<data_type::s8, Right>(to, part, right);
        } else {
          multiply_add<Left, data_type::s8>(to, left, part);
        }
      };
      sums<Sum> of_top_bits{};
      add_part(d, 0x7F7F'7F7F);
      add_part(of_top_bits, 0x8080'8080);
#pragma unroll
      for (int i = 0; i < 4; ++i) d[i] -= of_top_bits[i];
    } else {
#pragma unroll
      for (int w = 0; w < 4; w += 2) {
        instruction<Left>(d, {left[0].words[w], left[0].words[w + 1]}, {right[0].words[w], right[0].words[w + 1]});
      }
    }
  }

  /// The instruction would have a lane hold two half chunks. A whole one gives the same sum, as both sides do it.
  template <bool IsLeft, class PackAt>
  __device__ __forceinline__ static slab load_along_k(PackAt pack_at) {
    return {load_pack(pack_at(line_of(0), chunk()))};
  }

  template <bool IsLeft, class PackAt>
  __device__ __forceinline__ static slab load_across_k(PackAt pack_at) {
    slab loaded{};
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      std::uint16_t element;
      __builtin_memcpy(
          &element, reinterpret_cast<const std::byte*>(pack_at(8 * chunk() + i, line_of(0) / 8)) + lane() % 8 * 2, 2);
      loaded[0].words[i / 2] |= std::uint32_t{element} << i % 2 * 16;
    }
    return loaded;
  }

 private:
  template <data_type Type, class Sum>
  __device__ __forceinline__ static void instruction([[maybe_unused]] sums<Sum>& d,
                                                     [[maybe_unused]] std::array<std::uint32_t, 2> a,
                                                     [[maybe_unused]] std::array<std::uint32_t, 2> b) {
#if !defined(__HIP__)
    host::mfma<Type>(d, a, b);
#elif defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
    using halves = _Float16 __attribute__((ext_vector_type(4)));
    using shorts = short __attribute__((ext_vector_type(4)));
    using floats = float __attribute__((ext_vector_type(4)));
    using ints = int __attribute__((ext_vector_type(4)));
    auto c = std::bit_cast<std::conditional_t<Type == data_type::s8, ints, floats>>(d);
    if constexpr (Type == data_type::f16) {
      c = __builtin_amdgcn_mfma_f32_16x16x16f16(std::bit_cast<halves>(a), std::bit_cast<halves>(b), c, 0, 0, 0);
    } else if constexpr (Type == data_type::bf16) {
      c = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(std::bit_cast<shorts>(a), std::bit_cast<shorts>(b), c, 0, 0, 0);
    } else {
#if defined(__gfx90a__)  // It takes half as much of k.
      for (int i = 0; i < 2; ++i) c = __builtin_amdgcn_mfma_i32_16x16x16i8(a[i], b[i], c, 0, 0, 0);
#else
      c = __builtin_amdgcn_mfma_i32_16x16x32_i8(std::bit_cast<long>(a), std::bit_cast<long>(b), c, 0, 0, 0);
#endif
    }
    d = std::bit_cast<sums<Sum>>(c);
#else
    platform::trap();
#endif
  }
};

#endif

/// Calls `use(core)` with the device's matrix core, where it has one.
template <class Use>
void with_matrix_core(const device_capabilities& device, Use use) {
#if defined(__CUDACC__)
  if (loaded_cuda_architecture(device) >= 80) use(mma_sync_core());
#elif defined(__HIP__)
  const std::string& name = device.architecture;
  if (name == "gfx90a" || name == "gfx942" || name == "gfx950") use(mfma_core());
#else
  device.architecture == "cdna3" ? use(mfma_core()) : use(mma_sync_core());
#endif
}

}  // namespace gantry::detail
