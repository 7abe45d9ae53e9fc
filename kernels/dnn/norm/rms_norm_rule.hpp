#pragma once

#include "kernels/arch/common/instructions.hpp"
#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/dnn/rows/row_problem.hpp"

namespace gantry::detail {

/// Returns the mean square plus epsilon, whose root a norm takes. Short rows are bound by their count of instructions,
/// so this avoids a division.
__device__ __forceinline__ float padded_mean(float squares, std::int64_t columns, float epsilon) {
  return fmaf(squares, fast_reciprocal(static_cast<float>(columns)), epsilon);
}

struct rms_norm_rule {
  static constexpr float padding = 0;
  static constexpr int affine_operands = 1;

  float epsilon;

  using summary = float;  ///< The sum of squares.

  __device__ static summary empty() { return 0; }

  template <class Tile>
  __device__ static summary fold(summary before, const Tile& tile) {
    float squares = 0;
    tile.for_each([&](float x) { squares += x * x; });
    return before + squares;
  }

  __device__ static summary across_warp(summary own, auto lanes) { return warp_sum(own, lanes); }

  [[nodiscard]] __device__ auto finish(summary squares, std::int64_t /*row*/, std::int64_t columns) const {
    return [scale = fast_rsqrt(padded_mean(squares, columns, epsilon))](float x) { return x * scale; };
  }

  [[nodiscard]] __device__ bool is_in_range(summary squares, std::int64_t columns) const {
    return is_safe_square(padded_mean(squares, columns, epsilon));
  }

  __device__ void rewrite_exactly(const auto& row) const {
    const double scale = rsqrt(row.mean_of([](double x) { return x * x; }) + epsilon);
    row.store([&](double x) { return x * scale; });
  }
};

struct residual_rms_norm_rule : rms_norm_rule {
  row_operand residual, sum;

  void bind(const auto& at) {
    residual.data = at.residual;
    sum.data = at.sum;
  }
};

}  // namespace gantry::detail
