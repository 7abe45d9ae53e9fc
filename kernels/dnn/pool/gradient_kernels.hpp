// Pooling's backward. Each element of diff_src gathers from the windows that hold it, which needs no atomics.
#pragma once

#include "kernels/dnn/pool/pool_kernels.hpp"

namespace gantry::detail {

/// Calls `visit(window, tap)` for each window that holds this element, with the number of the element's tap in it.
template <class Visit>
__device__ __forceinline__ void for_each_window(const pool_rule& rule, const point& at, Visit visit) {
  const windows& over = rule.over;
  const point padded = run_of<int, 3>([&](int axis) { return at[axis] + over.pads_begin[axis]; });
  const point first = run_of<int, 3>([&](int axis) {
    const int lowest = max(padded[axis] - (over.kernel[axis] - 1) * over.dilations[axis], 0);
    return static_cast<int>((lowest + over.strides[axis] - 1) / rule.by_stride[axis]);
  });
  const point end = run_of<int, 3>(
      [&](int axis) { return min(static_cast<int>(padded[axis] / rule.by_stride[axis]) + 1, over.counts[axis]); });
  const auto along = [&](int axis, unsigned outer_tap, auto visit_inner) GANTRY_INLINE_LAMBDA {
#pragma unroll 1
    for (int window = first[axis]; window < end[axis]; ++window) {
      const unsigned distance = padded[axis] - window * over.strides[axis], tap = distance / rule.by_dilation[axis];
      if (tap * over.dilations[axis] == distance) visit_inner(window, outer_tap * over.kernel[axis] + tap);
    }
  };
  along(0, 0, [&](int depth, unsigned of_depth) GANTRY_INLINE_LAMBDA {
    along(1, of_depth, [&](int row, unsigned of_row) GANTRY_INLINE_LAMBDA {
      along(2, of_row, [&](int column, unsigned tap) GANTRY_INLINE_LAMBDA { visit(point{depth, row, column}, tap); });
    });
  });
}

template <class Channels>
__global__ void __launch_bounds__(image_walk::most_threads, 4)
    gather_shares(const GANTRY_GRID_CONSTANT pool_problem given) {
  const pool_problem& problem = in_place(&given);
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const pool_rule& rule = problem.rule;
  const auto diff_dst = channels_of<Channels>(problem.input, own);
  wait_and_allow_next_launch();
  long_sum<fragment<Channels::width>, float> gathered{};
  for_each_window(rule, own.at, [&](const point& window, unsigned /*tap*/) GANTRY_INLINE_LAMBDA {
    const auto loaded = diff_dst.load(problem.input.offset_of(window));
    const float share = rule.share != 0 ? rule.share : 1 / rule.box_of(window, problem.output.extents).divisor;
    const auto diff = diff_dst.widen(loaded);
    gathered.add(run_of<float, Channels::width>([&](int e) { return diff[e] * share; }), rule.has_long_sums);
  });
  channels_of<Channels>(problem.output, own).store(problem.output.offset_of(own.at), gathered.sum);
}

struct max_pool_gradient {
  image_walk walk;
  image src, diff_dst, diff_src;
  /// With packed channels, these are the numbers of the taps that won, in src's type. Otherwise each element is a
  /// window_record, and each channel a thread's.
  image winners;
  image row_winners;  ///< Where windows share many rows, a window_record for each row of src and column of windows.
  pool_rule rule;
};

/// Each channel's first largest tap so far.
template <int Width>
struct leaders {
  fragment<Width> values;
  std::array<unsigned, Width> taps;
  bool skips_nan;

  /// Any number beats a NaN that is skipped. Otherwise a NaN beats any number, and is never beaten.
  __device__ __forceinline__ leaders(const pool_rule& rule, unsigned first_tap) : skips_nan(rule.skips_nan) {
    const float worst = skips_nan ? std::numeric_limits<float>::quiet_NaN() : -std::numeric_limits<float>::infinity();
    values = run_of<float, Width>([&](int) { return worst; });
    taps = run_of<unsigned, Width>([&](int) { return first_tap; });
  }

  template <class TapOf>
  __device__ __forceinline__ void challenge(const fragment<Width>& others, TapOf tap_of) {
#pragma unroll
    for (int e = 0; e < Width; ++e) {
      const bool wins = !(others[e] <= values[e]) && !std::isnan(skips_nan ? others[e] : values[e]);
      values[e] = wins ? others[e] : values[e];
      taps[e] = wins ? tap_of(e) : taps[e];
    }
  }
};

/// All that a thread with interleaved channels needs of a window. It loads this in 3 instructions, rather than 16.
struct alignas(sizeof(pack)) window_record {
  static constexpr int most_taps = 1 << 16;
  run_values values;                                ///< A window's gradients, or a row's maxima.
  std::array<std::uint32_t, run_size / 2> winners;  ///< Two to a word.

  __device__ __forceinline__ static window_record load(const image& records, const image_place& own, const point& at) {
    const pack* const packs = packs_at(records, own, at);
    return std::bit_cast<window_record>(run_of<pack, 3>([&](int i) { return load_pack(packs + i); }));
  }

  __device__ __forceinline__ static void store(const image& records, const image_place& own, const run_values& values,
                                               const std::array<unsigned, run_size>& taps) {
    const auto packs = std::bit_cast<std::array<pack, 3>>(window_record{
        values,
        run_of<std::uint32_t, run_size / 2>([&](int i) { return (taps[2 * i] & 0xFFFF) | taps[2 * i + 1] << 16; })});
#pragma unroll
    for (int i = 0; i < 3; ++i) store_pack_for_reuse(packs_at(records, own, own.at) + i, packs[i]);
  }

  __device__ __forceinline__ static pack* packs_at(const image& records, const image_place& own, const point& at) {
    return static_cast<pack*>(records.data) + 3 * (own.start_in(records) + records.offset_of(at));
  }
};

template <class Channels>
__device__ __forceinline__ auto winners_of(const pool_rule& rule, const pool_rule::box& box, const image& src,
                                           const image_place& own) {
  leaders<Channels::width> found(rule, box.first_tap);
  for_each_tap(rule, box, src, channels_of<Channels>(src, own),
               [&](unsigned tap, const auto& values) { found.challenge(values, [&](int) { return tap; }); });
  return found;
}

/// Searches one row of a window, for all of the windows that hold it. Its taps count from the first that lies in src.
template <class Channels>
__global__ void __launch_bounds__(image_walk::most_threads, 4)
    find_row_winners(const GANTRY_GRID_CONSTANT max_pool_gradient given) {
  const max_pool_gradient& problem = in_place(&given);
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const windows& over = problem.rule.over;
  const auto [first, end] = over.taps_within(2, own.at[2], 0, problem.src.extents[2]);
  const pool_rule::box row{.first = {own.at[0], own.at[1], over.coordinate(2, own.at[2], first)},
                           .taps = {1, 1, end - first}};
  wait_and_allow_next_launch();
  const auto found = winners_of<Channels>(problem.rule, row, problem.src, own);
  window_record::store(problem.row_winners, own, found.values, found.taps);
}

__device__ __forceinline__ auto winners_of_rows(const pool_rule& rule, const pool_rule::box& box, const image& rows,
                                                const image_place& own) {
  const windows& over = rule.over;
  leaders<run_size> found(rule, box.first_tap);
#pragma unroll 1
  for (int depth = 0; depth < box.taps[0]; ++depth) {
#pragma unroll 1
    for (int row = 0; row < box.taps[1]; ++row) {
      const point at{box.first[0] + depth * over.dilations[0], box.first[1] + row * over.dilations[1], own.at[2]};
      const window_record record = window_record::load(rows, own, at);
      const unsigned before = box.first_tap + (static_cast<unsigned>(depth) * over.kernel[1] + row) * over.kernel[2];
      found.challenge(record.values, [&](int e) { return before + (record.winners[e / 2] >> e % 2 * 16 & 0xFFFF); });
    }
  }
  return found;
}

template <class Channels, bool FromRows = false>
__global__ void __launch_bounds__(image_walk::most_threads, 4)
    find_winners(const GANTRY_GRID_CONSTANT max_pool_gradient given) {
  const max_pool_gradient& problem = in_place(&given);
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const pool_rule::box box = problem.rule.box_of(own.at, problem.src.extents);
  wait_and_allow_next_launch();
  if constexpr (Channels::is_interleaved) {
    const auto diff_dst = channels_of<Channels>(problem.diff_dst, own);
    const auto diff = diff_dst.load(problem.diff_dst.offset_of(own.at));
    const auto found = FromRows ? winners_of_rows(problem.rule, box, problem.row_winners, own)
                                : winners_of<Channels>(problem.rule, box, problem.src, own);
    window_record::store(problem.winners, own, diff_dst.widen(diff), found.taps);
  } else {
    const auto winners = winners_of<Channels>(problem.rule, box, problem.src, own).taps;
    channels_of<Channels>(problem.winners, own)
        .store(problem.winners.offset_of(own.at),
               run_of<float, Channels::width>([&](int e) { return static_cast<float>(winners[e]); }));
  }
}

/// Without a workspace for the winners, every element `Searches` its windows again.
template <class Channels, bool Searches = false>
__global__ void __launch_bounds__(image_walk::most_threads, Searches ? 2 : 4)
    gather_winnings(const GANTRY_GRID_CONSTANT max_pool_gradient given) {
  const max_pool_gradient& problem = in_place(&given);
  constexpr int width = Channels::width;
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const pool_rule& rule = problem.rule;
  const auto diff_dst = channels_of<Channels>(problem.diff_dst, own);
  wait_and_allow_next_launch();

  long_sum<fragment<width>, float> gathered{};
  for_each_window(rule, own.at, [&](const point& window, unsigned tap) GANTRY_INLINE_LAMBDA {
    if constexpr (Searches) {
      const auto winners = winners_of<Channels>(rule, rule.box_of(window, problem.src.extents), problem.src, own).taps;
      const auto diff = diff_dst.widen(diff_dst.load(problem.diff_dst.offset_of(window)));
      gathered.add(run_of<float, width>([&](int e) { return winners[e] == tap ? diff[e] : 0; }));
    } else if constexpr (Channels::is_interleaved) {
      const window_record record = window_record::load(problem.winners, own, window);
#pragma unroll
      for (int e = 0; e < width; ++e) {
        if (((record.winners[e / 2] ^ tap * 0x1'0001) & 0xFFFFu << e % 2 * 16) == 0)
          gathered.sum[e] += record.values[e];
      }
    } else {
      const auto loaded = diff_dst.load(problem.diff_dst.offset_of(window));
      const auto winners = Channels::widen(
                     channels_of<Channels>(problem.winners, own).load(problem.winners.offset_of(window))),
                 diff = Channels::widen(loaded);
#pragma unroll
      for (int e = 0; e < width; ++e) {
        if (winners[e] == static_cast<float>(tap)) gathered.sum[e] += diff[e];
      }
    }
  });
  channels_of<Channels>(problem.diff_src, own).store(problem.diff_src.offset_of(own.at), gathered.sum);
}

}  // namespace gantry::detail
