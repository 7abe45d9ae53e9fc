#pragma once

#include <limits>

#include "kernels/arch/common/instructions.hpp"
#include "kernels/arch/common/warp_reduce.hpp"

namespace gantry::detail {

struct softmax_rule {
  static constexpr float padding = -std::numeric_limits<float>::infinity();
  static constexpr int affine_operands = 0;

  bool inf_as_zero, is_logarithm;

  struct summary {
    float max;
    float sum;  ///< The sum of exp(x - origin(max)).
  };

  __device__ static summary empty() { return {padding, 0}; }

  /// What is subtracted before exp. While a row has shown only -inf, its maximum would make that -inf + inf.
  __device__ static float origin(float max) { return max == padding ? 0 : max; }

  __device__ static float sum_under(float new_max, summary old) {
    return old.sum * fast_exp(old.max - origin(new_max));
  }

  // A NaN never becomes the maximum. It reaches the outputs through the sum.
  template <class Tile>
  __device__ static summary fold(summary before, const Tile& tile) {
    const float max = fmaxf(before.max, tile.max());
    float sum = 0;
    tile.for_each([&, from = origin(max)](float x) { sum += fast_exp(x - from); });
    return {max, sum_under(max, before) + sum};
  }

  __device__ static summary across_warp(summary own, auto lanes) {
    const float max = warp_max(own.max, lanes);
    return {max, warp_sum(sum_under(max, own), lanes)};
  }

  [[nodiscard]] __device__ auto finish(summary row, std::int64_t /*number*/, std::int64_t /*columns*/) const {
    const float scale = inf_as_zero && row.sum == 0 ? 0 : 1 / row.sum;
    return [gives_log = is_logarithm, by = is_logarithm ? logf(row.sum) : scale, from = origin(row.max)](float x) {
      return gives_log ? x - from - by : fast_exp(x - from) * by;
    };
  }

  __device__ static summary summarise_exactly(const auto& row) {
    const float max = row.max();
    return {max, static_cast<float>(row.sum_of([from = origin(max)](float x) { return fast_exp(x - from); }))};
  }

  __device__ void rewrite_exactly(const auto& row) const { row.store(finish(summarise_exactly(row), 0, 0)); }
};

}  // namespace gantry::detail
