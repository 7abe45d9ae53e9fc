// Cast, Quantize and Dequantize are one operation, with one of three steps between reading and rounding.
#pragma once

#include "kernels/core/division.hpp"
#include "kernels/core/run_walk.hpp"

namespace gantry::detail {

enum class conversion_kind { cast, quantize, dequantize };

inline constexpr int conversion_threads = 256;

struct conversion {
  struct operand {
    void* data = nullptr;
    element_type type;
  };

  /// The index of each tensor in the walk.
  enum : int { of_dst, of_src, of_scales, of_zero_points };

  conversion_kind kind = conversion_kind::cast;
  operand dst, src, scales, zero_points;
  float only_scale = 1;  ///< This is used if `scales` has no data. The next does the same for `zero_points`.
  std::int32_t only_zero_point = 0;
  bool adds_zero_point_last = false;
  rounding_rules rounding;

  std::int64_t count = 0;
  element_walk<4> walk;

  // The first `dense_run_count` runs are dense in src and dst. A run's scale is number `run / runs_per_group % groups`.
  std::int64_t dense_run_count = 0, runs_per_group = 1, groups = 1;
  divisor by_runs_per_group, by_groups;  ///< These are set if has_few_runs() is true.

  /// Returns this conversion with a run's pointers.
  [[nodiscard]] conversion between(void* from, void* to) const {
    conversion bound = *this;
    bound.src.data = from;
    bound.dst.data = to;
    return bound;
  }

  [[nodiscard]] constexpr bool has_few_runs() const { return dense_run_count < std::int64_t{1} << 30; }

  [[nodiscard]] __device__ std::int64_t group_of(std::int64_t run) const {
    if (groups == 1) return 0;
    if (!has_few_runs()) return run / runs_per_group % groups;
    return static_cast<std::uint32_t>(run) / by_runs_per_group % by_groups;
  }

  [[nodiscard]] __device__ float scale_at(std::int64_t offset) const {
    return scales.data != nullptr ? load_scale(scales.data, scales.type, offset) : only_scale;
  }

  [[nodiscard]] __device__ std::int32_t zero_point_at(std::int64_t offset) const {
    return zero_points.data != nullptr ? load_integer(zero_points.data, zero_points.type, offset) : only_zero_point;
  }

  /// Within one type a cast keeps every bit, even of a NaN or of an infinity that would saturate.
  [[nodiscard]] __device__ bool is_copy() const { return src.type == dst.type; }

  template <std::size_t N>
  [[nodiscard]] __device__ __forceinline__ std::array<float, N> rescaled(std::array<float, N> values, float scale,
                                                                         float zero_point) const {
    if (kind == conversion_kind::cast) return values;
    if (kind == conversion_kind::dequantize)
      return run_of<float, N>([&](int i) { return (values[i] - zero_point) * scale; });
    values = divided(values, scale);
    if (zero_point == 0) return values;  // Adding it would lose the sign of -0.
    return run_of<float, N>([&](int i) { return (adds_zero_point_last ? rintf(values[i]) : values[i]) + zero_point; });
  }
};

}  // namespace gantry::detail
