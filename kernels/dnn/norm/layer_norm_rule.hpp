#pragma once

#include <gantry/dnn/layer_norm.hpp>

#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/core/scalar_access.hpp"
#include "kernels/dnn/norm/rms_norm_rule.hpp"

namespace gantry::detail {

/// Every sum is of differences from one of the values themselves. So a large mean costs no accuracy, and that of a
/// constant row is exact.
struct layer_norm_rule {
  static constexpr float padding = 0;
  static constexpr int affine_operands = 2;

  float epsilon;
  bool keeps_inverse_deviation;
  row_operand mean, variance;

  void bind(const dnn::layer_norm_op::addresses& at) {
    mean.data = at.mean;
    variance.data = at.variance;
  }

  struct summary {
    float count, mean;
    float squares;  ///< The sum of the squared differences from that mean.
  };

  __device__ static summary empty() { return {}; }

  template <class Tile>
  __device__ static summary fold(summary before, const Tile& tile) {
    const float origin = before.count > 0 ? before.mean : tile.first();
    float sum = 0, squares = 0;
    const float count = before.count + static_cast<float>(tile.for_each_in_row([&](float x) {
                          sum += x - origin;
                          squares += (x - origin) * (x - origin);
                        }));
    const float shift = count > 0 ? __fdividef(sum, count) : 0;
    return {count, origin + shift, before.squares + squares - shift * sum};
  }

  __device__ static summary across_warp(summary own, auto lanes) {
    const float count = warp_sum(own.count, lanes);
    const float origin = warp_max(own.count > 0 ? own.mean : std::numeric_limits<float>::lowest(), lanes);
    const float sum = warp_sum(own.count > 0 ? own.count * (own.mean - origin) : 0, lanes);
    const float mean = count > 0 ? origin + __fdividef(sum, count) : 0;
    return {count, mean, warp_sum(own.squares + own.count * (own.mean - mean) * (own.mean - mean), lanes)};
  }

  [[nodiscard]] __device__ auto finish(summary whole, std::int64_t row, std::int64_t columns) const {
    const float scale = fast_rsqrt(padded_mean(whole.squares, columns, epsilon));
    if (stores_statistics())
      store_statistics(row, whole.mean, keeps_inverse_deviation ? scale : whole.squares / static_cast<float>(columns));
    return [centre = whole.mean, scale](float x) { return (x - centre) * scale; };
  }

  [[nodiscard]] __device__ bool is_in_range(summary whole, std::int64_t columns) const {
    return is_safe_square(padded_mean(whole.squares, columns, epsilon));
  }

  __device__ void rewrite_exactly(const auto& row) const {
    const double centre = row.mean_of([](double x) { return x; });
    const double spread = row.mean_of([&](double x) { return (x - centre) * (x - centre); });
    const double scale = rsqrt(spread + epsilon), kept = keeps_inverse_deviation ? scale : spread;
    if (stores_statistics()) store_statistics(row.index(), static_cast<float>(centre), static_cast<float>(kept));
    row.store([&](double x) { return (x - centre) * scale; });
  }

  [[nodiscard]] __device__ bool stores_statistics() const {
    return mean.data != nullptr && blockIdx.x == 0 && threadIdx.x == 0;
  }

  __device__ void store_statistics(std::int64_t row, float centre, float spread) const {
    scalar_access{mean.type}.store_element(mean.data, mean.rows.offset(row), centre);
    scalar_access{variance.type}.store_element(variance.data, variance.rows.offset(row), spread);
  }
};

}  // namespace gantry::detail
