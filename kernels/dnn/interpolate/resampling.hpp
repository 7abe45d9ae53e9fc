// How many outputs an axis of `interpolate` has, and where in src each of them lies.
#pragma once

#include <gantry/dnn/interpolate.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "kernels/core/division.hpp"

namespace gantry::detail {

/// An axis has `extent` outputs, at a density of `outputs` for every `inputs` elements of src.
struct resampling {
  std::int64_t extent, outputs, inputs;

  static resampling to_size(std::int64_t in, std::int64_t out) { return {out, out, in}; }

  /// A float holds neither 3 / 5 nor 224 / 706, and one that falls just short would lose an output or break a tie. So a
  /// scale stands for a simple fraction that rounds to it: the first convergent of its continued fraction that does.
  static resampling by_scale(std::int64_t in, float scale) {
    const double exact = static_cast<double>(in) * scale;
    if (exact < 0.5) return to_size(in, 0);
    const auto is_scale = [&](std::int64_t p, std::int64_t q) {
      return static_cast<float>(static_cast<double>(p) / static_cast<double>(q)) == scale;
    };

    const int shift = std::max(23 - std::ilogb(scale), 0);
    auto above = static_cast<std::int64_t>(std::ldexp(scale, shift)), below = std::int64_t{1} << shift;
    std::int64_t p = 1, q = 0;
    for (std::int64_t last_p = 0, last_q = 1; q == 0 || !is_scale(p, q);) {
      const std::int64_t whole = above / below;
      last_p = std::exchange(p, whole * p + last_p);
      last_q = std::exchange(q, whole * q + last_q);
      above = std::exchange(below, above - whole * below);
    }

    // The ratio of two large extents may round to the same float as a simpler fraction does.
    const std::int64_t nearest = std::llround(exact);
    return below != 0 && is_scale(nearest, in) ? to_size(in, nearest) : resampling{in * p / q, p, q};
  }
};

/// Output o lies at (o slope + start) / unit in src. All three are integers, so that ties are exact.
class resampled_axis {
 public:
  /// An element of src, and the weight of the one after it.
  struct source {
    int index;
    float fraction;
  };

  resampled_axis() = default;

  resampled_axis(const dnn::interpolate_attributes& given, std::int64_t in, const resampling& by)
      : is_nearest_(given.mode == dnn::interpolation::nearest),
        last_(static_cast<int>(in - 1)),
        outputs_(static_cast<int>(by.extent)) {
    const std::int64_t out = by.extent;
    const bool aligns = given.coordinate_transformation_mode == dnn::coordinate_rule::align_corners;
    slope_ = 2 * (aligns ? in - 1 : by.inputs);
    const bool is_asymmetric = given.coordinate_transformation_mode == dnn::coordinate_rule::asymmetric;
    start_ = aligns || is_asymmetric ? 0 : by.inputs - by.outputs;
    unit_ = 2 * std::max<std::int64_t>(aligns ? out - 1 : by.outputs, 1);
    if (is_nearest_ && !is_asymmetric) start_ += unit_ / 2 - (given.nearest_tie == dnn::tie_rule::down ? 1 : 0);
    is_small_ = slope_ * out + start_ < std::int64_t{1} << 31;
    by_unit_ = divisor(unit_);
    per_unit_ = 1 / static_cast<float>(unit_);
    by_slope_ = wide_divisor(std::max<std::int64_t>(slope_, 1));
  }

  [[nodiscard]] __device__ __forceinline__ source source_of(int output) const {
    const std::int64_t position = max(output * slope_ + start_, std::int64_t{0});
    const auto index = static_cast<int>(is_small_ ? static_cast<std::uint32_t>(position) / by_unit_ : position / unit_);
    const auto rest = static_cast<int>(position - index * unit_);
    return {min(index, last_), is_nearest_ || index >= last_ ? 0 : static_cast<float>(rest) * per_unit_};
  }

  /// The first output whose source's index is at least that.
  [[nodiscard]] __device__ int first_from(int index) const {
    if (index <= 0) return 0;
    if (index > last_ || slope_ == 0) return outputs_;
    return static_cast<int>(
        min((max(index * unit_ - start_, std::int64_t{0}) + slope_ - 1) / by_slope_, std::int64_t{outputs_}));
  }

  /// The first output that may give that element any weight.
  [[nodiscard]] __device__ int first_to_read(int index) const { return first_from(is_nearest_ ? index : index - 1); }

  /// The output must lie from first_to_read(index) up to first_from(index + 1).
  [[nodiscard]] __device__ float weight_of(int index, int output) const {
    if (is_nearest_ || last_ == 0) return 1;
    const source found = source_of(output);
    return found.index == index ? 1 - found.fraction : found.fraction;
  }

 private:
  bool is_nearest_ = false, is_small_ = false;
  int last_ = 0, outputs_ = 0;
  std::int64_t slope_ = 0, start_ = 0, unit_ = 1;
  divisor by_unit_;
  wide_divisor by_slope_;
  float per_unit_ = 1;
};

}  // namespace gantry::detail
