// Dequantises weights of 4 or 8 bits in registers, two at a time, to the same bits as operand_reader gives.
//
// A word holds eight 4-bit weights, and one mask lifts weights i and i + 4 into the two halves of a word. So they come
// out in the order 0 4 1 5 2 6 3 7, and a loop puts its activations in that order to match.
#pragma once

#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/codes.hpp"
#include "kernels/gemm/description.hpp"

namespace gantry::detail {

/// Each word holds the same 16-bit value twice.
struct weight_factors {
  std::uint32_t scale, offset;
  std::uint32_t flip;  ///< See flip_of().
};

inline constexpr std::uint32_t both_halves = 0x0001'0001, minus_zeros = 0x8000 * both_halves;

/// With its top bit flipped, an s4 is read as a u4, and a u8 as an s8. So each pair of types shares its code.
constexpr std::uint32_t flip_of(data_type weights) {
  return (weights == data_type::s4 ? 0x8 : weights == data_type::u8 ? 0x80 : 0) * both_halves;
}

template <class T>
__device__ __forceinline__ std::uint32_t twice(float value) {
  return narrow_pair<T>(value, value);
}

/// The power of two at which T's last place is worth 1. An integer put in its mantissa is added to it, exactly.
template <class T>
inline constexpr float integer_base = 1 << format_of(data_type_of<T>).mantissa_bits;

/// Whether a block's smallest weights lose digits in f16. A 4-bit float or an integer is a whole multiple of the
/// smallest. An 8-bit float below 1 may lose some, but less than a quarter of its format's finest step.
__device__ __forceinline__ bool underflows_f16(data_type weights, float scale) {
  const float unit = fabsf(scale) * (weights == data_type::f4_e3m0 ? 0.25f : weights == data_type::f4_e2m1 ? 0.5f : 1);
  const bool is_padding = fabsf(scale) < 0x1p-126f;  // e8m0 has this value in place of 0.
  return unit < 0x1p-14f && (weights == data_type::f8_e4m3 || float(f16(unit)) != unit) && !is_padding;
}

/// The offset undoes the zero point, and whatever decoding adds: the flip, and for 4 bits the base.
template <class T>
__device__ __forceinline__ weight_factors factors_of(data_type weights, float scale, std::int32_t zero_point) {
  using enum data_type;
  const float added = weights == s8 ? 0 : weights == u8 ? -128 : integer_base<T> + (weights == s4 ? 8.0f : 0.0f);
  return {twice<T>(scale), twice<T>(-added - static_cast<float>(zero_point)), flip_of(weights)};
}

/// Decodes the two weights that start at bit `first` of each half of a word. It returns them less their zero point,
/// which T holds exactly.
template <class T, data_type Weights>
__device__ __forceinline__ std::uint32_t unscaled_pair(std::uint32_t word, int first, weight_factors factors) {
  constexpr float_format wide = format_of(data_type_of<T>);
  constexpr std::uint32_t one = wide.encode(1) * both_halves, base = wide.encode(integer_base<T>) * both_halves;
  const auto moved_to = [&](int bit) { return bit >= first ? word << (bit - first) : word >> (first - bit); };
  if constexpr (Weights == data_type::f8_e4m3) {
    return narrow_pair<T>(widen_from<Weights>(moved_to(0) & 0xFF), widen_from<Weights>(moved_to(0) >> 16 & 0xFF));
  } else if constexpr (bits_of(Weights) == 8) {
    // bf16's mantissa has room for 7 bits. So the top bit, which is worth -128, becomes a number of its own.
    constexpr std::uint32_t top = 0x80 * both_halves;
    const std::uint32_t low = mask_and_flip(moved_to(0), 0x7F * both_halves, base),
                        minus_top = mask_and_flip(moved_to(0), top, minus_zeros | base | factors.flip);
    return fma_pairs<T>(fma_pairs<T>(low, one, minus_top), one, factors.offset);
  } else if constexpr (is_integer(Weights)) {
    return fma_pairs<T>(mask_and_flip(moved_to(0), 0xF * both_halves, base | factors.flip), one, factors.offset);
  } else {
    // Once its fields are moved into those of T, a small float has the right value, subnormals included, except for
    // T's larger bias.
    constexpr float_format small = format_of(Weights);
    constexpr int place = wide.mantissa_bits - small.mantissa_bits;
    constexpr std::uint32_t rebias = ((2 * wide.bias - small.bias) << wide.mantissa_bits) * both_halves;
    constexpr std::uint32_t magnitude = (7 << place) * both_halves;
    std::uint32_t moved;
    if constexpr (place + 4 <= 12) {  // One multiplication makes both copies of a code, where they do not overlap.
      const int skipped = first % 8;
      moved = (moved_to(skipped) & 0xF * both_halves << skipped) * (((1 << place) + (1 << 12)) >> skipped) &
              (minus_zeros | magnitude);
    } else {
      moved = mask_and_flip(moved_to(12), minus_zeros, moved_to(place) & magnitude);
    }
    return fma_pairs<T>(moved, rebias, minus_zeros);
  }
}

// These two take eight weights, and return them in the order 0 4 1 5 2 6 3 7. Only 8-bit ones have a second word.

template <class T, data_type Weights>
__device__ __forceinline__ pack unscaled_weights(std::uint32_t word, std::uint32_t second, weight_factors factors) {
  pack values;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    values.words[i] = bits_of(Weights) == 4
                          ? unscaled_pair<T, Weights>(word, 4 * i, factors)
                          : unscaled_pair<T, Weights>(zip_halves(word, second, i >= 2), i % 2 * 8, factors);
  }
  return values;
}

template <class T, data_type Weights>
__device__ __forceinline__ pack dequantised(std::uint32_t word, std::uint32_t second, weight_factors factors) {
  pack values = unscaled_weights<T, Weights>(word, second, factors);
#pragma unroll
  for (std::uint32_t& pair : values.words) pair = fma_pairs<T>(pair, factors.scale, minus_zeros);
  return values;
}

/// Puts those in the order 0 to 7.
__device__ __forceinline__ pack in_order(const pack& weights) {
  const std::uint32_t* w = weights.words;
  return {{zip_halves(w[0], w[1], false), zip_halves(w[2], w[3], false), zip_halves(w[0], w[1], true),
           zip_halves(w[2], w[3], true)}};
}

template <data_type Type>
using type_constant = std::integral_constant<data_type, Type>;

/// Calls `use` with the type as which the weights are read, as a constant.
template <class Use>
__device__ __forceinline__ void with_weight_type(element_type weights, Use use) {
  using enum data_type;
  if (weights.has_bits(8)) return weights == f8_e4m3 ? use(type_constant<f8_e4m3>()) : use(type_constant<s8>());
  if (is_integer(weights)) return use(type_constant<u4>());
  weights == f4_e2m1 ? use(type_constant<f4_e2m1>()) : use(type_constant<f4_e3m0>());
}

/// Puts 8 activations in the order in which `dequantised` returns their weights.
__device__ __forceinline__ pack in_order_of_weights(const pack& activations) {
  const std::uint32_t* w = activations.words;
  return {{zip_halves(w[0], w[2], false), zip_halves(w[0], w[2], true), zip_halves(w[1], w[3], false),
           zip_halves(w[1], w[3], true)}};
}

/// The scales and zero points of one block of weights in each of `N` rows. They can be fetched a step before they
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
    const matrix_view &scales = weights_.scales, &zero_points = weights_.zero_points;
    const auto in_block = [&](const matrix_view& view, const std::array<int, N>& offsets) {
      return [&offsets, along = block * static_cast<int>(view.column_stride)](int i) { return offsets[i] + along; };
    };
    if (scales.exists()) scales_ = load_whole_codes<N>(scales.data, scales.type, in_block(scales, scale_offsets_));
    if (zero_points.exists())
      zero_points_ = load_codes<N>(zero_points.data, zero_points.type, in_block(zero_points, zero_point_offsets_));
  }

  template <class T, bool MarksUnderflow = false>
  [[nodiscard]] __device__ __forceinline__ std::array<weight_factors, N> factors(data_type weights) const {
    auto scales = run_of<float, N>([](int) { return 1.0f; });
    if (weights_.scales.exists()) scales = widen_weight_scales(weights_.scales.type, scales_);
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
