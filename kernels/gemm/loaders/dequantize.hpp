// Dequantises 4-bit weights in registers, two at a time, to the same bits as operand_reader gives.
//
// A word holds 8 weights, and one mask lifts weights i and i + 4 into the two halves of a word. So they come out in the
// order 0 4 1 5 2 6 3 7, and the activations are put in that order to match.
#pragma once

#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/codes.hpp"
#include "kernels/gemm/description.hpp"

namespace gantry::detail {

/// Each word holds the same 16-bit value twice.
struct weight_factors {
  std::uint32_t scale, offset;
};

template <class T>
__device__ __forceinline__ std::uint32_t twice(float value) {
  return narrow_pair<T>(value, value);
}

/// The power of two at which T's last place is worth 1. An integer put in its mantissa is added to it, exactly.
template <class T>
inline constexpr float integer_base = 1 << format_of(data_type_of<T>).mantissa_bits;

/// Whether a block's smallest weights lose digits in f16. Each weight is a whole multiple of the smallest.
__device__ __forceinline__ bool underflows_f16(data_type weights, float scale) {
  const float unit = fabsf(scale) * (weights == data_type::f4_e3m0 ? 0.25f : weights == data_type::f4_e2m1 ? 0.5f : 1);
  const bool is_padding = fabsf(scale) < 0x1p-126f;  // e8m0 has this value in place of 0.
  return unit < 0x1p-14f && float(f16(unit)) != unit && !is_padding;
}

template <class T>
__device__ __forceinline__ weight_factors factors_of(data_type weights, float scale, std::int32_t zero_point) {
  // An s4 is read as a u4 with its top bit flipped, which adds 8.
  return {twice<T>(scale),
          twice<T>(-integer_base<T> - static_cast<float>(zero_point + (weights == data_type::s4 ? 8 : 0)))};
}

/// Returns the weights less their zero point, which T holds exactly.
template <class T, data_type Weights>
__device__ __forceinline__ pack unscaled_weights(std::uint32_t word, weight_factors factors) {
  constexpr std::uint32_t both = 0x0001'0001, minus_zero = 0x8000 * both;
  constexpr float_format wide = format_of(data_type_of<T>);
  const auto shifted = [&](int by) { return by >= 0 ? word << by : word >> -by; };
  pack values;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    std::uint32_t& exact = values.words[i];
    if constexpr (is_integer(Weights)) {
      constexpr std::uint32_t base = (wide.encode(integer_base<T>) | (Weights == data_type::s4 ? 8 : 0)) * both;
      exact = fma_pairs<T>(mask_and_flip(shifted(-4 * i), 0xF * both, base), wide.encode(1) * both, factors.offset);
    } else {
      // Once its fields are moved into those of T, a small float has the right value, subnormals included, except for
      // T's larger bias.
      constexpr float_format small = format_of(Weights);
      constexpr int place = wide.mantissa_bits - small.mantissa_bits;
      constexpr std::uint32_t rebias = ((2 * wide.bias - small.bias) << wide.mantissa_bits) * both;
      constexpr std::uint32_t magnitude = (7 << place) * both;
      std::uint32_t moved;
      if constexpr (place + 4 <= 12) {  // One multiplication makes both copies of a code, where they do not overlap.
        const int skipped = i % 2 * 4;
        moved = (shifted(-8 * (i / 2)) & 0xF * both << skipped) * (((1 << place) + (1 << 12)) >> skipped) &
                (minus_zero | magnitude);
      } else {
        moved = mask_and_flip(shifted(12 - 4 * i), minus_zero, shifted(place - 4 * i) & magnitude);
      }
      exact = fma_pairs<T>(moved, rebias, minus_zero);
    }
  }
  return values;
}

template <class T, data_type Weights>
__device__ __forceinline__ pack dequantised(std::uint32_t word, weight_factors factors) {
  constexpr std::uint32_t minus_zero = 0x8000'8000;
  pack values = unscaled_weights<T, Weights>(word, factors);
#pragma unroll
  for (std::uint32_t& pair : values.words) pair = fma_pairs<T>(pair, factors.scale, minus_zero);
  return values;
}

/// Dequantises a type that is chosen at run time, and returns the weights in the order 0 to 7.
template <class T>
__device__ __forceinline__ pack dequantised_in_order(data_type weights, std::uint32_t word, weight_factors factors) {
  using enum data_type;
  const pack mixed = weights == s4        ? dequantised<T, s4>(word, factors)
                     : weights == u4      ? dequantised<T, u4>(word, factors)
                     : weights == f4_e2m1 ? dequantised<T, f4_e2m1>(word, factors)
                                          : dequantised<T, f4_e3m0>(word, factors);
  const std::uint32_t* w = mixed.words;
  return {{zip_halves(w[0], w[1], false), zip_halves(w[2], w[3], false), zip_halves(w[0], w[1], true),
           zip_halves(w[2], w[3], true)}};
}

__device__ __forceinline__ pack in_order_of_weights(const pack& activations) {
  const std::uint32_t* w = activations.words;
  return {{zip_halves(w[0], w[2], false), zip_halves(w[0], w[2], true), zip_halves(w[1], w[3], false),
           zip_halves(w[1], w[3], true)}};
}

/// The scales and zero points of one chunk of 32 weights in each of `N` rows. They can be fetched a step before they
/// are needed, and are not looked at until then. Their offsets must fit an int.
template <std::size_t N, int RowsApart>
class factor_prefetch {
 public:
  __device__ factor_prefetch(const gemm_description& problem, const batch_shape& batches, std::uint32_t batch,
                             std::int64_t first_row)
      : weights_(problem.quantization.right) {
    const auto offsets_in = [&](const matrix_view& view) {
      const std::int64_t first = view.offset_of(batches, batch);
      return run_of<int, N>([&](int i) {
        return static_cast<int>(first + min(first_row + i * RowsApart, problem.n() - 1) * view.row_stride);
      });
    };
    if (weights_.scales.exists()) scale_offsets_ = offsets_in(weights_.scales);
    if (weights_.zero_points.exists()) zero_point_offsets_ = offsets_in(weights_.zero_points);
  }

  __device__ __forceinline__ void fetch(int block) {
    const auto load = [&](const matrix_view& view, const std::array<int, N>& offsets) {
      return load_codes<N>(view.data, view.type,
                           [&](int i) { return offsets[i] + block * static_cast<int>(view.column_stride); });
    };
    if (weights_.scales.exists()) scales_ = load(weights_.scales, scale_offsets_);
    if (weights_.zero_points.exists()) zero_points_ = load(weights_.zero_points, zero_point_offsets_);
  }

  template <class T, bool MarksUnderflow = false>
  [[nodiscard]] __device__ __forceinline__ std::array<weight_factors, N> factors(data_type weights) const {
    auto scales = run_of<float, N>([](int) { return 1.0f; });
    if (weights_.scales.exists()) scales = widen_scales(weights_.scales.type, scales_);
    if (MarksUnderflow && std::is_same_v<T, f16> && (weights_.scales.type != data_type::f16 || !is_integer(weights))) {
      // A NaN tells the epilogue that the sum must be computed again. An overflow does the same by itself.
      scales = run_of<float, N>([&](int i) {
        return underflows_f16(weights, scales[i]) ? std::numeric_limits<float>::quiet_NaN() : scales[i];
      });
    }
    if (!weights_.zero_points.exists())
      return run_of<weight_factors, N>([&](int i) { return factors_of<T>(weights, scales[i], 0); });
    return run_of<weight_factors, N>([&](int i) {
      return factors_of<T>(weights, scales[i], integer_of(weights_.zero_points.type, zero_points_[i]));
    });
  }

 private:
  const operand_quantization& weights_;
  std::array<int, N> scale_offsets_{}, zero_point_offsets_{};
  code_run<N> scales_{}, zero_points_{};
};

}  // namespace gantry::detail
