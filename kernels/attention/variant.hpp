// What some models do to the scores and the weights: a soft cap, ALiBi, sinks and dropout. Logits count in powers of 2.
#pragma once

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/attention/mask.hpp"
#include "kernels/core/random.hpp"

namespace gantry::detail {

struct attention_variant {
  float soft_cap = 0, inverse_cap = 0;  ///< Both are 0 if there is none.
  strided_matrix slopes, sinks;         ///< The slopes have a row for each batch.

  std::uint32_t dropped_below = 0;
  std::uint64_t seed = 0;
  strided_matrix step;
  float output_scale = 1;  ///< It makes up for dropout, and undoes the scale of 8-bit values.

  [[nodiscard]] constexpr bool changes_scores() const { return soft_cap > 0 || slopes.exists(); }
  [[nodiscard]] constexpr bool drops() const { return dropped_below > 0; }

  [[nodiscard]] __device__ float slope_of(int batch, int head) const {
    return slopes.exists() ? slopes.load(batch, head) * log2_e : 0;
  }
  [[nodiscard]] __device__ float sink_of(int head) const { return sinks.load(head) * log2_e; }

  /// Returns a score's share of the cap, from -1 to 1.
  [[nodiscard]] __device__ float saturation(float score) const { return tanhf(score * inverse_cap); }

  /// Returns what ALiBi takes off a score.
  [[nodiscard]] __device__ static float penalty(float slope, const mask_bounds& bounds, int query, int key) {
    return slope * static_cast<float>(abs(query + bounds.diagonal - key));
  }

  // Each query draws one word, and each key mixes itself into that. So every kernel finds the same weights dropped,
  // however its lanes hold them.

  [[nodiscard]] __device__ std::uint32_t draw_for(const query_place& at) const {
    const auto pair = [](std::uint32_t low, std::uint32_t high) { return low | std::uint64_t{high} << 32; };
    return philox(pair(at.position, at.head), pair(at.batch, step.exists() ? step.at(0) : 0), seed)[0];
  }

  /// The mix is the finaliser of MurmurHash3.
  [[nodiscard]] constexpr bool keeps(std::uint32_t drawn, int key) const {
    std::uint32_t bits = drawn ^ static_cast<std::uint32_t>(key) * 0x9E37'79B9;
    bits = (bits ^ bits >> 16) * 0x85EB'CA6B;
    bits = (bits ^ bits >> 13) * 0xC2B2'AE35;
    return (bits ^ bits >> 16) >= dropped_below;
  }
};

}  // namespace gantry::detail
