// AMD's MFMA instructions, as matrix cores in the sense of matrix_cores.hpp.
#pragma once

#include "kernels/arch/common/fragments.hpp"
#include "kernels/core/types.hpp"

#if !defined(__CUDACC__) && !defined(__HIP__)
#include "kernels/arch/host/matrix_instructions.hpp"
#endif

namespace gantry::detail {

struct mfma_core {
  static constexpr int lanes = 64, packs = 1;
  static constexpr bool has_tf32 = false;

  // The same instructions take OCP's 8-bit floats on gfx950, and the FNUZ ones on gfx942.
#if defined(__gfx950__)
  static constexpr data_type e4m3 = data_type::f8_e4m3, e5m2 = data_type::f8_e5m2;
#else
  static constexpr data_type e4m3 = data_type::f8_e4m3_fnuz, e5m2 = data_type::f8_e5m2_fnuz;
#endif

  using slab = std::array<pack, packs>;
  template <class Sum>
  using sums = std::array<Sum, 4>;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % lanes); }
  __device__ static int row_of(int /*held_pack*/) { return lane() % 16; }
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
      d = std::bit_cast<sums<Sum>>(on_packs<Left, Right>(left[0], right[0], std::bit_cast<quad<Sum>>(d)));
    }
  }

  /// The instruction expects a lane to hold two half chunks. A whole chunk gives the same sum, because both operands
  /// are loaded that way.
  template <bool IsLeft, class PackAt>
  __device__ __forceinline__ static slab load_along_k(PackAt pack_at) {
    return {load_pack(pack_at(row_of(0), chunk()))};
  }

  template <bool IsLeft, class PackAt>
  __device__ __forceinline__ static slab load_across_k(PackAt pack_at) {
    slab loaded{};
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      std::uint16_t element;
      __builtin_memcpy(&element,
                       reinterpret_cast<const std::byte*>(pack_at(8 * chunk() + i, row_of(0) / 8)) + lane() % 8 * 2, 2);
      loaded[0].words[i / 2] |= std::uint32_t{element} << i % 2 * 16;
    }
    return loaded;
  }

 private:
  using half_pack = std::array<std::uint32_t, 2>;
#if defined(__HIP__)
  template <class T, int N>
  using vector = T __attribute__((ext_vector_type(N)));
  template <class Sum>
  using quad = vector<std::conditional_t<std::is_same_v<Sum, float>, float, int>, 4>;
#else
  template <class Sum>
  using quad = sums<Sum>;
#endif

  /// Returns c + a b. Only gfx950 takes a whole pack in one instruction.
  template <data_type Left, data_type Right, class Quad>
  __device__ __forceinline__ static Quad on_packs(const pack& a, const pack& b, Quad c) {
#if defined(__gfx950__)
#define GANTRY_MFMA(name, ...) \
  return __builtin_amdgcn_mfma_##name(std::bit_cast<__VA_ARGS__>(a), std::bit_cast<__VA_ARGS__>(b), c, 0, 0, 0)
    if constexpr (Left == data_type::f16) GANTRY_MFMA(f32_16x16x32_f16, vector<_Float16, 8>);
    if constexpr (Left == data_type::bf16) GANTRY_MFMA(f32_16x16x32_bf16, vector<__bf16, 8>);
    if constexpr (Left == data_type::s8) GANTRY_MFMA(i32_16x16x64_i8, vector<int, 4>);
#undef GANTRY_MFMA
#endif
    c = on_half_packs<Left, Right>({a.words[0], a.words[1]}, {b.words[0], b.words[1]}, c);
    return on_half_packs<Left, Right>({a.words[2], a.words[3]}, {b.words[2], b.words[3]}, c);
  }

  template <data_type Left, data_type Right, class Quad>
  __device__ __forceinline__ static Quad on_half_packs([[maybe_unused]] half_pack a, [[maybe_unused]] half_pack b,
                                                       Quad c) {
#if !defined(__HIP__)
    host::mfma<Left, Right>(c, a, b);
    return c;
#else
#define GANTRY_MFMA(name, ...) \
  return __builtin_amdgcn_mfma_##name(std::bit_cast<__VA_ARGS__>(a), std::bit_cast<__VA_ARGS__>(b), c, 0, 0, 0)
#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
    if constexpr (Left == data_type::f16) GANTRY_MFMA(f32_16x16x16f16, vector<_Float16, 4>);
    if constexpr (Left == data_type::bf16) GANTRY_MFMA(f32_16x16x16bf16_1k, vector<short, 4>);
#endif
#if defined(__gfx942__) || defined(__gfx950__)
    if constexpr (Left == data_type::s8) GANTRY_MFMA(i32_16x16x32_i8, long);
    if constexpr (Left == e4m3 && Right == e4m3) GANTRY_MFMA(f32_16x16x32_fp8_fp8, long);
    if constexpr (Left == e4m3 && Right == e5m2) GANTRY_MFMA(f32_16x16x32_fp8_bf8, long);
    if constexpr (Left == e5m2 && Right == e4m3) GANTRY_MFMA(f32_16x16x32_bf8_fp8, long);
    if constexpr (Left == e5m2 && Right == e5m2) GANTRY_MFMA(f32_16x16x32_bf8_bf8, long);
#elif defined(__gfx90a__)  // Its instruction takes half as much of K.
    if constexpr (Left == data_type::s8) {
      c = __builtin_amdgcn_mfma_i32_16x16x16i8(a[0], b[0], c, 0, 0, 0);
      return __builtin_amdgcn_mfma_i32_16x16x16i8(a[1], b[1], c, 0, 0, 0);
    }
#endif
#undef GANTRY_MFMA
    platform::trap();
    return c;
#endif
  }
};

struct f64_mfma_core {
  static constexpr int lanes = 64, depth = 4, held_left = 1, held_right = 1;

  template <class Real>
  using sum = double;

  template <bool IsLeft>
  __device__ static slab_position first_held() {
    return {mfma_core::row_of(0), mfma_core::chunk()};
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

}  // namespace gantry::detail
