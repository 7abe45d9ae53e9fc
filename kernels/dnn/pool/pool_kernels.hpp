// Pooling. A thread has a few channels of one output.
#pragma once

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/dnn/image/image_plan.hpp"
#include "kernels/dnn/image/windows.hpp"

namespace gantry::detail {

struct pool_rule {
  windows over;
  bool averages, counts_pads, skips_nan;
  float of_nothing;  ///< The result of a window that holds only padding.
  bool has_long_sums = false;
  divisor by_stride[3], by_dilation[3];
  float share = 0;  ///< Unless it is 0, every window's average divides by its reciprocal.

  /// The part of a window that lies in src.
  struct box {
    point first, taps;
    unsigned first_tap;  ///< The number of its first tap among those of the whole window.
    float divisor;

    [[nodiscard]] constexpr bool is_empty() const { return taps[0] <= 0 || taps[1] <= 0 || taps[2] <= 0; }
  };

  [[nodiscard]] __device__ __forceinline__ box box_of(const point& window, const point& extents) const {
    box found{.divisor = 1};
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const auto [first, end] = over.taps_within(axis, window[axis], 0, extents[axis]);
      found.first[axis] = over.coordinate(axis, window[axis], first);
      found.taps[axis] = end - first;
      found.first_tap = found.first_tap * over.kernel[axis] + first;
      const int counted =
          counts_pads ? over.taps_within(axis, window[axis], 0, extents[axis] + over.pads_end[axis]).end : end - first;
      found.divisor *= static_cast<float>(counted);
    }
    return found;
  }
};

using pool_problem = image_problem<pool_rule>;

/// Calls `visit(tap, values)` for the taps of a box, with their numbers in the whole window. A few loads are under way
/// at once.
template <class Channels, class Visit>
__device__ __forceinline__ void for_each_tap(const pool_rule& rule, const pool_rule::box& box, const image& src,
                                             const Channels& channels, Visit visit) {
  constexpr int at_once = Channels::is_interleaved ? 2 : 3;
  const auto step = [&](int axis) { return rule.over.dilations[axis] * src.strides[axis]; };
  const std::int64_t start = src.offset_of(box.first);
#pragma unroll 1
  for (int depth = 0; depth < box.taps[0]; ++depth) {
#pragma unroll 1
    for (int row = 0; row < box.taps[1]; ++row) {
      const unsigned before =
          box.first_tap + (static_cast<unsigned>(depth) * rule.over.kernel[1] + row) * rule.over.kernel[2];
      const std::int64_t row_start = start + depth * step(0) + row * step(1);
#pragma unroll 1
      for (int tap = 0; tap < box.taps[2]; tap += at_once) {
        const auto loaded = run_of<typename Channels::raw, at_once>(
            [&](int i) { return channels.load_if(tap + i < box.taps[2], row_start + (tap + i) * step(2)); });
#pragma unroll
        for (int i = 0; i < at_once; ++i) {
          if (i == 0 || tap + i < box.taps[2]) visit(before + tap + i, channels.widen(loaded[i]));
        }
      }
    }
  }
}

/// Averages this thread's window in f64. This is for a sum that overflows f32, or that is so long that it would drift.
template <class Channels>
GANTRY_SLOW_PATH void average_exactly(const pool_problem& problem) {
  const image_place own = problem.walk.own_place();
  const pool_rule::box box = problem.rule.box_of(own.at, problem.input.extents);
  const auto src = channels_of<Channels>(problem.input, own);
  std::array<double, Channels::width> sums{};
  for_each_point({}, box.taps, [&](const point& tap) {
    const point at =
        run_of<int, 3>([&](int axis) { return box.first[axis] + tap[axis] * problem.rule.over.dilations[axis]; });
    const auto values = src.widen(src.load(problem.input.offset_of(at)));
    sums = run_of<double, Channels::width>([&](int e) { return sums[e] + values[e]; });
  });
  const double share = box.is_empty() ? 0 : 1.0 / box.divisor;
  channels_of<Channels>(problem.output, own)
      .store(problem.output.offset_of(own.at),
             run_of<float, Channels::width>([&](int e) { return static_cast<float>(sums[e] * share); }));
}

template <bool KeepsNan, bool TakesBytes>
__device__ __forceinline__ run_values largest_in(const pool_rule& rule, const pool_rule::box& box, const image& src,
                                                 const interleaved_channels<TakesBytes>& channels) {
  auto largest = run_of<float, run_size>([](int) { return -std::numeric_limits<float>::infinity(); });
  for_each_tap(rule, box, src, channels, [&](unsigned, const run_values& values) {
    largest = run_of<float, run_size>(
        [&](int e) { return KeepsNan ? max_or_nan(largest[e], values[e]) : fmaxf(largest[e], values[e]); });
  });
  return largest;
}

/// Packs are compared as they are stored, which leaves registers for a patch of 3 by 3 loads. A tap that is taken twice
/// does no harm.
template <bool KeepsNan, class T>
__device__ __forceinline__ auto largest_in(const pool_rule& rule, const pool_rule::box& box, const image& src,
                                           const packed_channels<T>& channels) {
  using access = vectorized_access<T>;
  constexpr int side = 3;
  const auto offset_along = [&](int axis, int tap) {
    return min(tap, box.taps[axis] - 1) * rule.over.dilations[axis] * src.strides[axis];
  };
  pack largest =
      access::narrow(run_of<float, access::width>([](int) { return -std::numeric_limits<float>::infinity(); }));
  const T* const corner = channels.first + src.offset_of(box.first);
#pragma unroll 1
  for (point at{}; at[0] < box.taps[0] && !box.is_empty();) {
    const auto columns =
        run_of<const T*, side>([&](int i) { return corner + offset_along(0, at[0]) + offset_along(2, at[2] + i); });
    const auto loaded = run_of<pack, side * side>(
        [&](int i) { return load_pack(columns[i % side] + offset_along(1, at[1] + i / side)); });
#pragma unroll
    for (int i = 0; i < side * side; ++i) largest = access::template max<KeepsNan>(largest, loaded[i]);
    at[2] += side;
    if (at[2] >= box.taps[2]) at[2] = 0, at[1] += side;
    if (at[1] >= box.taps[1]) at[1] = 0, ++at[0];
  }
  return access::widen(largest);
}

template <class Channels, bool Averages>
__global__ void __launch_bounds__(image_walk::most_threads, 4)
    pool_windows(const GANTRY_GRID_CONSTANT pool_problem given) {
  const pool_problem& problem = in_place(&given);
  constexpr int width = Channels::width;
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const pool_rule& rule = problem.rule;
  const pool_rule::box box = rule.box_of(own.at, problem.input.extents);
  wait_and_allow_next_launch();
  if (Averages && rule.has_long_sums) [[unlikely]]
    return average_exactly<Channels>(problem);

  const auto src = channels_of<Channels>(problem.input, own);
  fragment<width> merged{};
  if constexpr (!Averages) {
    merged = rule.skips_nan ? largest_in<false>(rule, box, problem.input, src)
                            : largest_in<true>(rule, box, problem.input, src);
  } else {
    for_each_tap(rule, box, problem.input, src, [&](unsigned, const auto& values) {
      merged = run_of<float, width>([&](int e) { return merged[e] + values[e]; });
    });
    bool is_finite = true;
    for (const float sum : merged) is_finite &= std::isfinite(sum);
    if (!is_finite) return average_exactly<Channels>(problem);
    merged = divided(merged, box.divisor);
  }
  if (box.is_empty()) merged = run_of<float, width>([&](int) { return rule.of_nothing; });
  channels_of<Channels>(problem.output, own).store(problem.output.offset_of(own.at), merged);
}

}  // namespace gantry::detail
