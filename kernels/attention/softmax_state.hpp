// The state of attention over some of the keys. States over different keys can be stored, and merged in any grouping.
#pragma once

#include "kernels/attention/mask.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/codes.hpp"

namespace gantry::detail {

/// What is subtracted from a score before the exponential. Before any key has counted, -inf less -inf would be NaN.
__device__ __forceinline__ float base_for(float maximum) { return maximum == no_score ? 0 : maximum; }

/// The state of N columns of one query's output. A key's weight is 2^(score - maximum).
template <int N>
struct softmax_state {
  float maximum = no_score;
  float sum = 0;         ///< The sum of the weights.
  fragment<N> output{};  ///< The sum of the values times their weights, not yet divided by `sum`.

  __device__ __forceinline__ void merge(const softmax_state& other) {
    const float larger = fmaxf(maximum, other.maximum);
    const float kept = fast_exp2(maximum - base_for(larger)), added = fast_exp2(other.maximum - base_for(larger));
    output = run_of<float, N>([&](int e) { return kept * output[e] + added * other.output[e]; });
    sum = kept * sum + added * other.sum;
    maximum = larger;
  }
};

/// The states of one warp's 16 queries, as they are stored in memory.
template <int HeadDim>
struct alignas(16) stored_states {
  /// Stored sums are this much smaller, so that finite ones cannot overflow where up to 64 of them are merged.
  static constexpr float scale = 1.0f / 64;

  float outputs[16][HeadDim + 8];
  float maxima[16], sums[16];

  /// Stores a warp's state. `Layout` says which rows and columns each lane holds, and `Core` where those rows lie.
  template <class Core, class Layout, class Softmax, int Size>
  __device__ __forceinline__ void store(const Softmax& softmax, float (&output)[Size]) {
#pragma unroll
    for (int i = 0; i < Size; ++i) {
      output[i] *= scale;
      outputs[Core::row_of(Layout::held_row(i))][Layout::column_of(i)] = output[i];
    }
#pragma unroll
    for (int row = 0; row < Layout::rows; ++row) {
      const float total = softmax.total(row, output);
      if (Core::chunk() != 0) continue;
      maxima[Core::row_of(row)] = softmax.row_maximum(row);
      sums[Core::row_of(row)] = total * scale;
    }
  }

  [[nodiscard]] __device__ __forceinline__ softmax_state<8> load(int row, int first_column) const {
    const std::array halves{load_pack(&outputs[row][first_column]), load_pack(&outputs[row][first_column + 4])};
    return {maxima[row], sums[row],
            run_of<float, 8>([&](int e) { return __uint_as_float(halves[e / 4].words[e % 4]); })};
  }
};

}  // namespace gantry::detail
