// Pooling and its backward. A thread has a few channels of one output.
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
  bool knows_winners = false;  ///< MaxPool's backward has found them in a launch of its own.
  divisor by_stride[3], by_dilation[3];

  /// The part of a window that lies in src.
  struct box {
    point first, taps;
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
      const int counted =
          counts_pads ? over.taps_within(axis, window[axis], 0, extents[axis] + over.pads_end[axis]).end : end - first;
      found.divisor *= static_cast<float>(counted);
    }
    return found;
  }
};

using pool_problem = image_problem<pool_rule>;

/// Calls `visit(tap, values)` for the taps of a box, which count from 0. A few loads are under way at once.
template <class Channels, class Visit>
__device__ __forceinline__ void for_each_tap(const pool_rule& rule, const pool_rule::box& box, const image& src,
                                             const Channels& channels, Visit visit) {
  constexpr int at_once = 3;
  const auto step = [&](int axis) { return rule.over.dilations[axis] * src.strides[axis]; };
  const std::int64_t start = src.offset_of(box.first);
  std::int64_t before = 0;
#pragma unroll 1
  for (int depth = 0; depth < box.taps[0]; ++depth) {
#pragma unroll 1
    for (int row = 0; row < box.taps[1]; ++row, before += box.taps[2]) {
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
    const point at = run_of<int, 3>([&](int axis) { return box.first[axis] + tap[axis] * problem.rule.over.dilations[axis]; });
    const auto values = src.widen(src.load(problem.input.offset_of(at)));
    sums = run_of<double, Channels::width>([&](int e) { return sums[e] + values[e]; });
  });
  const double share = box.is_empty() ? 0 : 1.0 / box.divisor;
  channels_of<Channels>(problem.output, own)
      .store(problem.output.offset_of(own.at),
             run_of<float, Channels::width>([&](int e) { return static_cast<float>(sums[e] * share); }));
}

template <class Channels, bool Averages>
__global__ void __launch_bounds__(image_walk::most_threads, 4) pool_windows(const GANTRY_GRID_CONSTANT pool_problem given) {
  const pool_problem& problem = in_place(&given);
  constexpr int width = Channels::width;
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const pool_rule& rule = problem.rule;
  const pool_rule::box box = rule.box_of(own.at, problem.input.extents);
  wait_and_allow_next_launch();
  if (Averages && rule.has_long_sums) [[unlikely]]
    return average_exactly<Channels>(problem);

  auto merged = run_of<float, width>([](int) { return Averages ? 0 : -std::numeric_limits<float>::infinity(); });
  for_each_tap(rule, box, problem.input, channels_of<Channels>(problem.input, own), [&](std::int64_t, const auto& values) {
    if (Averages) {
      merged = run_of<float, width>([&](int e) { return merged[e] + values[e]; });
    } else if (rule.skips_nan) {
      merged = run_of<float, width>([&](int e) { return fmaxf(merged[e], values[e]); });
    } else {
      merged = run_of<float, width>([&](int e) { return max_or_nan(merged[e], values[e]); });
    }
  });

  if (Averages) {
    bool is_finite = true;
    for (const float sum : merged) is_finite &= std::isfinite(sum);
    if (!is_finite) return average_exactly<Channels>(problem);
    merged = divided(merged, box.divisor);
  }
  if (box.is_empty()) merged = run_of<float, width>([&](int) { return rule.of_nothing; });
  channels_of<Channels>(problem.output, own).store(problem.output.offset_of(own.at), merged);
}

/// Returns the number of each channel's first largest tap in the box.
template <class Channels>
__device__ __forceinline__ auto winners_of(const pool_rule& rule, const pool_rule::box& box, const image& src,
                                           const image_place& own) {
  constexpr int width = Channels::width;
  std::array<unsigned, width> winners{};
  // Any number beats a NaN that is skipped. Otherwise a NaN beats any number, and is never beaten.
  auto best = run_of<float, width>([&](int) {
    return rule.skips_nan ? std::numeric_limits<float>::quiet_NaN() : -std::numeric_limits<float>::infinity();
  });
  for_each_tap(rule, box, src, channels_of<Channels>(src, own), [&](std::int64_t tap, const auto& values) {
#pragma unroll
    for (int e = 0; e < width; ++e) {
      const bool wins = !(values[e] <= best[e]) && !std::isnan(rule.skips_nan ? values[e] : best[e]);
      best[e] = wins ? values[e] : best[e];
      winners[e] = wins ? static_cast<unsigned>(tap) : winners[e];
    }
  });
  return winners;
}

/// Stores those numbers, in a floating-point type that holds each exactly.
template <class Channels>
__global__ void __launch_bounds__(image_walk::most_threads, 4) find_winners(const GANTRY_GRID_CONSTANT pool_problem given) {
  const pool_problem& problem = in_place(&given);
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const pool_rule::box box = problem.rule.box_of(own.at, problem.input.extents);
  wait_and_allow_next_launch();
  const auto winners = winners_of<Channels>(problem.rule, box, problem.input, own);
  channels_of<Channels>(problem.output, own)
      .store(problem.output.offset_of(own.at),
             run_of<float, Channels::width>([&](int e) { return static_cast<float>(winners[e]); }));
}

/// Without a workspace, each thread of the backward finds the winners of its windows by itself.
template <class Channels>
GANTRY_SLOW_PATH auto call_winners_of(const pool_problem& problem, point window) {
  return winners_of<Channels>(problem.rule, problem.rule.box_of(window, problem.choices.extents), problem.choices,
                              problem.walk.own_place());
}

/// Each element of diff_src gathers from the windows that hold it, which needs no atomics.
template <class Channels, bool Averages>
__global__ void __launch_bounds__(image_walk::most_threads, 3)
    gather_pool_gradients(const GANTRY_GRID_CONSTANT pool_problem given) {
  const pool_problem& problem = in_place(&given);
  constexpr int width = Channels::width;
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const pool_rule& rule = problem.rule;
  const windows& over = rule.over;
  const auto diff_dst = channels_of<Channels>(problem.input, own);

  // Calls `visit(window, taps, tap)` along one axis, with the taps that count there and the number of this element's.
  const auto for_each_window = [&](int axis, auto visit) GANTRY_INLINE_LAMBDA {
    const int padded = own.at[axis] + over.pads_begin[axis], extent = problem.output.extents[axis];
    const int lowest = max(padded - (over.kernel[axis] - 1) * over.dilations[axis], 0) + over.strides[axis] - 1;
    const int end = min(static_cast<int>(padded / rule.by_stride[axis]) + 1, over.counts[axis]);
#pragma unroll 1
    for (auto window = static_cast<int>(lowest / rule.by_stride[axis]); window < end; ++window) {
      const int distance = padded - window * over.strides[axis], tap = static_cast<int>(distance / rule.by_dilation[axis]);
      if (tap * over.dilations[axis] != distance) continue;
      const auto [first, last] = over.taps_within(axis, window, 0, extent + (rule.counts_pads ? over.pads_end[axis] : 0));
      visit(window, static_cast<unsigned>(rule.counts_pads ? last : last - first), static_cast<unsigned>(tap - first));
    }
  };
  wait_and_allow_next_launch();

  long_sum<fragment<width>, float> gathered{};
  for_each_window(0, [&](int depth, unsigned depth_taps, unsigned depth_tap) GANTRY_INLINE_LAMBDA {
    for_each_window(1, [&](int row, unsigned row_taps, unsigned row_tap) GANTRY_INLINE_LAMBDA {
      for_each_window(2, [&](int column, unsigned taps, unsigned column_tap) GANTRY_INLINE_LAMBDA {
        const point window{depth, row, column};
        const auto loaded = diff_dst.load(problem.input.offset_of(window));
        const unsigned tap = (depth_tap * row_taps + row_tap) * taps + column_tap;
        fragment<width> terms;
        if constexpr (Averages) {
          const float share = 1 / (static_cast<float>(depth_taps) * static_cast<float>(row_taps) * static_cast<float>(taps));
          terms = diff_dst.widen(loaded);
          for (float& term : terms) term *= share;
        } else if (rule.knows_winners) {
          const auto choices = channels_of<Channels>(problem.choices, own);
          const auto winners = choices.widen(choices.load(problem.choices.offset_of(window))), diff = diff_dst.widen(loaded);
          terms = run_of<float, width>([&](int e) { return winners[e] == static_cast<float>(tap) ? diff[e] : 0; });
        } else {
          const auto winners = call_winners_of<Channels>(problem, window);
          const auto diff = diff_dst.widen(loaded);
          terms = run_of<float, width>([&](int e) { return winners[e] == tap ? diff[e] : 0; });
        }
        gathered.add(terms, rule.has_long_sums);
      });
    });
  });
  channels_of<Channels>(problem.output, own).store(problem.output.offset_of(own.at), gathered.sum);
}

}  // namespace gantry::detail
