// The step of the kernels that only wait for their weights. A warp takes one cache line from each of 16 rows of
// weights, and multiplies those by up to 16 rows of activations.
#pragma once

#include "kernels/arch/common/matrix_cores.hpp"
#include "kernels/gemm/heuristics/streaming_tile.hpp"
#include "kernels/gemm/loaders/dequantize.hpp"

namespace gantry::detail {

inline constexpr int line_packs = streaming_tile::line_packs, line_rows = 16;

/// One warp's part of a stage. A line of 4-bit weights has two scales of 16 bits, or eight MX scales.
struct alignas(128) weight_lines {
  pack weights[line_rows][line_packs];
  std::uint32_t scales[2][line_rows];  ///< Scales of 16 bits fill only the first of these.

  /// The swizzle keeps the lanes of either vendor's matrix instructions in different banks.
  __device__ pack* at(int row, int column) { return &weights[row][column ^ (row % 2 * 4 + row / 2 % 4)]; }
};

/// The weights are the left operand, so a column of the sums is a row of activations. `slab_at(i)` gives the
/// activations for a lane's pack i of weights or, if those have 4 bits, for their word i, and then in_order_of_weights.
/// Only a lane's first `Count` sums are wanted.
template <class Core, class T, data_type Weights, bool IsMx, int Count, class SlabAt>
__device__ __forceinline__ void multiply_lines(typename Core::template sums<float>& sums, weight_lines& from,
                                               SlabAt slab_at) {
  constexpr data_type type = data_type_of<T>;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const auto weights = run_of<pack, Core::packs>(
        [&](int held) { return load_pack(from.at(Core::row_of(held), 4 * half + Core::chunk())); });
    const auto add_parts = [&](auto& to, auto decode) GANTRY_INLINE_LAMBDA {
#pragma unroll
      for (int part = 0; part < 4; ++part) {
        const auto widened =
            run_of<pack, Core::packs>([&](int held) { return decode(held, weights[held].words[part]); });
        Core::template multiply_add<type, type>(to, widened, slab_at(4 * half + part));
      }
    };
    if constexpr (Weights == type) {
      Core::template multiply_add<type, type>(sums, weights, slab_at(half));
    } else if constexpr (IsMx) {
      const auto factors = run_of<weight_factors, Core::packs>([&](int held) {
        const std::uint32_t code = from.scales[half][Core::row_of(held)] >> 8 * Core::chunk() & 0xFF;
        return factors_of<T>(Weights, widen_from<data_type::e8m0>(code), 0);
      });
      add_parts(sums, [&](int held, std::uint32_t word) { return dequantised<T, Weights>(word, 0, factors[held]); });
    } else {
      // A scale is applied to its block's sums, which is both cheaper and more exact than scaling each weight.
      typename Core::template sums<float> unscaled{};
      add_parts(unscaled, [](int /*held*/, std::uint32_t word) {
        return unscaled_weights<T, Weights>(word, 0, factors_of<T>(Weights, 1, 0));
      });
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        const auto code = static_cast<std::uint16_t>(from.scales[0][Core::position_of(i).row] >> 16 * half);
        sums[i] += unscaled[i] * float(T::from_bits(code));
      }
    }
  }
}

}  // namespace gantry::detail
