// One warp's sums in the MMA loop, and the products that it adds to them at each step.
#pragma once

#include "kernels/arch/common/matrix_cores.hpp"
#include "kernels/gemm/loaders/dequantize.hpp"
#include "kernels/gemm/loaders/mma_loader.hpp"

namespace gantry::detail {

/// What the arithmetic of a step depends on. f32 stands for tf32.
template <data_type Left, data_type Right, bool IsLeftAcrossK = false, bool IsRightAcrossK = false>
struct mma_inputs {};

template <class Core, mma_tile Tile, class Sum>
class mma_accumulator {
 public:
  static constexpr int down = Tile.rows / Tile.warps_down / 16, across = Tile.columns / Tile.warps_across / 16;
  static constexpr int threads = Tile.warps() * Core::lanes;

  using left_loader = mma_loader<Core, threads, Tile.rows, Tile.left_slabs(), Tile.has_4_bits, false>;
  using right_loader = mma_loader<Core, threads, Tile.columns, Tile.slabs, false, Tile.has_4_bits>;

  __device__ static int first_row() {
    return static_cast<int>(warp() / Tile.warps_across % Tile.warps_down) * 16 * down;
  }
  __device__ static int first_column() { return static_cast<int>(warp() % Tile.warps_across) * 16 * across; }
  __device__ static int first_slab() {
    return Tile.warps_deep > 1 ? static_cast<int>(warp() / (Tile.warps_across * Tile.warps_down)) : 0;
  }

  template <data_type Left, data_type Right, bool IsLeftAcrossK, bool IsRightAcrossK>
  __device__ __forceinline__ void multiply(mma_inputs<Left, Right, IsLeftAcrossK, IsRightAcrossK> /*constants*/,
                                           const pack* left, const pack* right) {
#pragma unroll
    for (int own = 0; own < Tile.slabs; own += Tile.warps_deep) {
      const int slab = first_slab() + own;
      const auto columns = run_of<typename Core::slab, across>([&](int j) {
        return right_loader::template slab<false, IsRightAcrossK, Right>(right, first_column() + 16 * j, slab);
      });
#pragma unroll
      for (int i = 0; i < down; ++i) {
        const auto rows = left_loader::template slab<true, IsLeftAcrossK, Left>(left, first_row() + 16 * i, slab);
#pragma unroll
        for (int j = 0; j < across; ++j) Core::template multiply_add<Left, Right>(sums_[i][j], rows, columns[j]);
      }
    }
  }

  /// A lane holds a chunk of 32 weights, so that they share a scale. Each word of the chunk becomes a pack of 16-bit
  /// values, and meets a pack of activations. That is not the order of K that the instruction expects, but the order of
  /// a sum's terms does not matter.
  template <data_type Left, data_type Right>
  __device__ __forceinline__ void multiply(mma_inputs<Left, Right> /*constants*/, const pack* left, const pack* right,
                                           const std::array<weight_factors, across * Core::packs>& of_column) {
    static_assert(Tile.warps_deep == Tile.slabs);
    const int chunk = 4 * first_slab() + Core::chunk();
    const auto packed = run_of<typename Core::slab, across>(
        [&](int j) { return right_loader::chunks(right, first_column() + 16 * j, chunk); });
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const auto columns = run_of<typename Core::slab, across>([&](int j) {
        return run_of<pack, Core::packs>([&](int p) {
          return dequantised<small_float<Left>, Right>(packed[j][p].words[word], 0, of_column[j * Core::packs + p]);
        });
      });
#pragma unroll
      for (int i = 0; i < down; ++i) {
        const auto loaded = left_loader::chunks(left, first_row() + 16 * i, 4 * chunk + word);
        const auto rows = run_of<pack, Core::packs>([&](int p) { return in_order_of_weights(loaded[p]); });
#pragma unroll
        for (int j = 0; j < across; ++j) Core::template multiply_add<Left, Left>(sums_[i][j], rows, columns[j]);
      }
    }
  }

  template <class Epilogue>
  __device__ __forceinline__ void deposit(Epilogue& to) const {
#pragma unroll
    for (int i = 0; i < down; ++i) {
#pragma unroll
      for (int j = 0; j < across; ++j)
        to.template store_square<Core>(first_slab(), first_row() + 16 * i, first_column() + 16 * j, sums_[i][j]);
    }
  }

 private:
  __device__ static unsigned warp() { return threadIdx.x / Core::lanes; }

  typename Core::template sums<Sum> sums_[down][across] = {};
};

/// Calls `use` with the mma_inputs that the operands have.
template <class Core, bool Has4Bits, bool DecodesToF16, class Sum, class Use>
__device__ __forceinline__ void with_inputs(const staging& left, const staging& right, Use use) {
  const auto with_left = [&]<data_type Left>(type_constant<Left>) GANTRY_INLINE_LAMBDA {
    if constexpr (Has4Bits) {
      if (is_integer(right.type)) return use(mma_inputs<Left, data_type::u4>());
      right.type == data_type::f4_e2m1 ? use(mma_inputs<Left, data_type::f4_e2m1>())
                                       : use(mma_inputs<Left, data_type::f4_e3m0>());
    } else if constexpr (is_integer(Left)) {
      right.type == data_type::s8 ? use(mma_inputs<Left, data_type::s8>()) : use(mma_inputs<Left, data_type::u8>());
    } else if (const bool is_across = right.source == arrangement::across_k; left.source == arrangement::across_k) {
      is_across ? use(mma_inputs<Left, Left, true, true>()) : use(mma_inputs<Left, Left, true, false>());
    } else {
      is_across ? use(mma_inputs<Left, Left, false, true>()) : use(mma_inputs<Left, Left>());
    }
  };
  using enum data_type;
  if constexpr (Has4Bits) {
    with_left(type_constant<(DecodesToF16 ? f16 : bf16)>());
  } else if constexpr (std::is_same_v<Sum, float>) {
    if constexpr (Core::has_tf32) {
      if (left.type == f32) return with_left(type_constant<f32>());
    }
    left.type == bf16 ? with_left(type_constant<bf16>()) : with_left(type_constant<f16>());
  } else {
    left.type == s8 ? with_left(type_constant<s8>()) : with_left(type_constant<u8>());
  }
}

}  // namespace gantry::detail
