// The statistics of batch and group norm: the moments of each slice, and their merge into those of a group.
#pragma once

#include "kernels/core/codes.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/norm/run_share.hpp"
#include "kernels/dnn/norm/slice_share.hpp"

namespace gantry::detail {

/// Merges `count` parts, in one thread or in a team of lanes. It sums differences from the first part's mean, so a
/// large mean costs no accuracy. An empty part has one of the values for its mean. The backward has no squares, and
/// sums plainly.
template <bool IsBackward, bool ByTeam, class PartAt>
__device__ __forceinline__ moments merged(std::int64_t count, PartAt part_at, int lanes = warp_size()) {
  constexpr int at_once = ByTeam ? 10 : 4;  // Ten rounds of a warp take an H100's slices in one go.
  const int step = ByTeam ? lanes : 1;
  const float origin = IsBackward ? 0 : part_at(0).mean;
  float total = 0, gaps = 0, sum = 0;
#pragma unroll 1
  for (std::int64_t first = threadIdx.x & (step - 1); first < count; first += at_once * step) {
    const auto loaded = run_of<moments, at_once>([&](int i) { return part_at(min(first + i * step, count - 1)); });
#pragma unroll
    for (int i = 0; i < at_once; ++i) {
      if (first + i * step >= count) break;
      const float gap = loaded[i].mean - origin, weighted = loaded[i].count > 0 ? loaded[i].count * gap : 0;
      total += loaded[i].count;
      gaps += weighted;
      sum += loaded[i].sum + (IsBackward ? 0 : weighted * gap);
    }
  }
  if constexpr (ByTeam) total = warp_sum(total, lanes), gaps = warp_sum(gaps, lanes), sum = warp_sum(sum, lanes);
  const float shift = total > 0 ? __fdividef(gaps, total) : 0;
  return {total, origin + shift, IsBackward ? sum : sum - shift * gaps};
}

__device__ __forceinline__ float number_at(const listed_numbers& numbers, std::int64_t index, float otherwise = 0) {
  if (numbers.data == nullptr) return otherwise;
  return scalar_access{numbers.type}.load_element(numbers.data, numbers.places.offset(index));
}

__device__ __forceinline__ void prefetch_number(const listed_numbers& numbers, std::int64_t index) {
  if (numbers.data != nullptr)
    prefetch_to_l2(static_cast<const std::byte*>(numbers.data) +
                   numbers.places.offset(index) * (bits_of(numbers.type) / 8));
}

__device__ __forceinline__ void store_number(const listed_numbers& numbers, std::int64_t index, float value) {
  if (numbers.data != nullptr)
    scalar_access{numbers.type}.store_element(numbers.data, numbers.places.offset(index), value);
}

/// Forward, output = (gain src - centre) scale + shift. Backward, it is (src - centre) scale + shift + gain diff_dst.
struct channel_formula {
  float centre, scale, shift, gain;
};

/// All of a thread's channels have the same count. Storing it once leaves room for one more stage of the ring.
template <int Width>
struct thread_moments {
  float counts[channel_norm_threads], means[Width][channel_norm_threads], sums[Width][channel_norm_threads];
};

/// A block needs only one of these two at a time.
template <int Width>
__device__ __forceinline__ auto& block_scratch() {
  __shared__ union {
    thread_moments<Width> of_threads;
    channel_formula of_strip[Width][max_threads_beside];
  } scratch;
  return scratch;
}

/// Merges the sums of the block's threads, of differences from `origin`, into the moments of each column's slice.
template <class Share>
__device__ __forceinline__ void store_slice(const channel_norm_problem& problem, const Share& own, float count,
                                            const fragment<Share::width>& origin, const fragment<Share::width>& firsts,
                                            const fragment<Share::width>& seconds) {
  constexpr int width = Share::width;
  constexpr bool is_backward = Share::is_backward;
  auto& held = block_scratch<width>().of_threads;
  const float share = count > 0 ? 1 / count : 0;
  held.counts[threadIdx.x] = count;
#pragma unroll
  for (int e = 0; e < width; ++e) {
    const float mean = firsts[e] * share;
    held.means[e][threadIdx.x] = is_backward ? mean : origin[e] + mean;
    held.sums[e][threadIdx.x] = is_backward ? seconds[e] : seconds[e] - mean * firsts[e];
  }
  block_sync();

  // A channel that few threads share is merged by one thread, and any other by a warp.
  const bool is_by_warps = own.sharers > 32;
  const int merger_size = is_by_warps ? warp_size() : 1;
  for (int i = static_cast<int>(threadIdx.x) / merger_size; i < problem.beside * width;
       i += channel_norm_threads / merger_size) {
    const int place = i & (problem.beside - 1), e = i / problem.beside;
    const std::int64_t column = own.first_column + place * width + e;
    if (column >= own.end_column(problem)) continue;
    const auto part_at = [&](std::int64_t sharer) {
      const int thread = own.thread_of(problem, place, static_cast<int>(sharer));
      return moments{held.counts[thread], held.means[e][thread], held.sums[e][thread]};
    };
    const moments whole = is_by_warps ? merged<is_backward, true>(own.sharers, part_at)
                                      : merged<is_backward, false>(own.sharers, part_at);
    if (threadIdx.x % merger_size == 0) problem.of_slices[column * problem.slices + own.slice] = whole;
  }
}

/// A column is one channel of one sample.
__device__ __forceinline__ std::int64_t group_of(const channel_norm_problem& problem, std::int64_t column) {
  return problem.group_size == 1 ? column : column / problem.group_size;
}

template <class Access, bool IsBackward>
__device__ __forceinline__ void summarise_slice(const channel_norm_problem& problem,
                                                const slice_share<Access, IsBackward>& own, auto& kept) {
  constexpr int width = Access::width;
  fragment<width> origin{}, firsts{}, seconds{};
  if (own.count > 0) {
    origin = IsBackward ? run_of<float, width>([&](int e) {
      return number_at(problem.mean, group_of(problem, own.column_of(problem, e)));
    })
                        : Access::widen(own.load(problem.src, 0));
  }
  own.for_each(problem, slice_pass::first, kept, [&](std::int64_t, const auto& x, const auto& dy) {
#pragma unroll
    for (int e = 0; e < width; ++e) {
      const float difference = x[e] - origin[e], term = IsBackward ? dy[e] : difference;
      firsts[e] += term;
      seconds[e] += term * difference;
    }
  });

  // The rewrite would otherwise have to wait for these to come from memory.
  if (own.slice == 0 && own.count > 0) {
    for (const listed_numbers* numbers : {&problem.gamma, &problem.beta})
      prefetch_number(*numbers, own.column_of(problem, 0) - own.sample * problem.channels);
  }
  store_slice(problem, own, static_cast<float>(own.count), origin, firsts, seconds);
}

template <bool IsBackward>
__device__ __forceinline__ void summarise_slice(const channel_norm_problem& problem, const run_share<IsBackward>& own,
                                                auto& /*kept*/) {
  float origin = 0, first = 0, second = 0;
  int count = 0;
  if (const std::int64_t column = own.first_column + own.place; column < own.end_column(problem)) {
    origin = IsBackward ? number_at(problem.mean, group_of(problem, column))
                        : scalar_access{problem.src.type}.load(problem.src.data, own.starts(problem)[1]);
    own.template for_each<false>(problem, [&](const auto& /*output*/, unsigned present, const run_values& given,
                                              const run_values& dy) {
      if (!IsBackward && count == 0) {  // A value of its own, so that one outlier costs only one thread its accuracy.
#pragma unroll
        for (int e = 0; e < run_size; ++e) origin = is_present(present, e) ? given[e] : origin;
      }
      const run_values x = padded(given, present, origin);
      float run_first = 0, run_second = 0;
#pragma unroll
      for (int e = 0; e < run_size; ++e) {
        const float difference = x[e] - origin, term = IsBackward ? dy[e] : difference;
        run_first += term;
        run_second += term * difference;
      }
      first += run_first;
      second += run_second;
      count += __popc(present);
    });
  }
  store_slice(problem, own, static_cast<float>(count), {origin}, {first}, {second});
}

/// Returns 1 / sqrt(variance + epsilon), from the operand that was given.
__device__ __forceinline__ float given_inverse(const channel_norm_problem& problem, std::int64_t group) {
  const float given = number_at(problem.variance, group);
  return problem.has_inverse_deviation ? given : rsqrtf(given + problem.epsilon);
}

/// One warp reads the group again, in f64. Nothing has been rewritten yet, so this is safe in place too.
template <bool IsBackward>
GANTRY_SLOW_PATH group_statistics exact_statistics(const channel_norm_problem& problem, std::int64_t first_column) {
  const std::int64_t size = IsBackward ? 1 : problem.group_size, count = size * problem.positions;
  const std::int64_t sample = first_column / problem.channels, first_channel = first_column % problem.channels;
  const std::int64_t group = group_of(problem, first_column);
  const auto value_in = [&](const channel_tensor& tensor, std::int64_t i) -> double {
    const std::int64_t channel = first_channel + i % size, position = i / size;
    return scalar_access{tensor.type}.load(
        tensor.data, sample * tensor.sample_stride + tensor.columns.offset(channel) + tensor.rows.offset(position));
  };
  const auto mean_of = [&](auto term_at) {
    double sum = 0;
#pragma unroll 1
    for (std::int64_t i = threadIdx.x % warp_size(); i < count && !std::isnan(sum); i += warp_size()) sum += term_at(i);
    return warp_sum(sum, warp_size()) / static_cast<double>(count);
  };

  const channel_tensor& first = IsBackward ? problem.diff_dst : problem.src;
  const double mean = mean_of([&](std::int64_t i) { return value_in(first, i); });
  const double centre = IsBackward ? number_at(problem.mean, group) : mean;
  const double spread = mean_of([&](std::int64_t i) {
    const double difference = value_in(problem.src, i) - centre;
    return difference * (IsBackward ? value_in(first, i) : difference);
  });
  if (IsBackward) return {static_cast<float>(mean), static_cast<float>(spread * given_inverse(problem, group))};
  const double variance = spread + problem.epsilon;
  const double prescale = variance > 1 ? 0x1p-64 : fabs(mean) < 1 ? 0x1p64 : 1;
  return {static_cast<float>(mean), static_cast<float>(spread), static_cast<float>(prescale),
          static_cast<float>(mean * prescale), static_cast<float>(rsqrt(variance) / prescale)};
}

/// The lanes of a warp that share one item of a phase. A team past the last item repeats it, and is not real.
struct lane_team {
  std::int64_t item;
  int lanes, member;
  bool is_real;

  [[nodiscard]] constexpr bool stores() const { return is_real && member == 0; }
};

/// Calls `visit(team)` for each item, with as few lanes as give each of its parts one. Neighbouring warps' worth of
/// items go to different blocks.
template <class Visit>
__device__ __forceinline__ void for_each_by_teams(std::int64_t items, std::int64_t parts, Visit visit) {
  const int lane_bits = 32 - __clz(static_cast<int>(min(parts, std::int64_t{warp_size()})) - 1);
  const int lane = static_cast<int>(threadIdx.x % warp_size()), teams = warp_size() >> lane_bits;
#pragma unroll 1
  for (std::int64_t first = std::int64_t{threadIdx.x / warp_size() * gridDim.x + blockIdx.x} * teams; first < items;
       first += std::int64_t{gridDim.x} * (channel_norm_threads >> lane_bits)) {
    const std::int64_t item = first + (lane >> lane_bits);
    visit(lane_team{min(item, items - 1), 1 << lane_bits, lane & ((1 << lane_bits) - 1), item < items});
  }
}

/// The item is a group or, in the backward, a column.
template <bool IsBackward>
__device__ __forceinline__ void summarise_group(const channel_norm_problem& problem, const lane_team& team) {
  const std::int64_t index = team.item, size = IsBackward ? 1 : problem.group_size,
                     parts = size * problem.parts_of_column();
  const moments whole = merged<IsBackward, true>(
      parts, [&](std::int64_t part) { return problem.of_slices[index * parts + part]; }, team.lanes);
  const float spread = whole.sum / whole.count, variance = spread + problem.epsilon;
  const float inverse = IsBackward ? given_inverse(problem, group_of(problem, index)) : rsqrtf(variance);
  group_statistics found{whole.mean, IsBackward ? spread * inverse : spread, 1, whole.mean, inverse};
  const bool is_in_range = IsBackward ? std::isfinite(whole.mean + spread) : is_safe_square(variance);
  if (__any(is_in_range ? 0 : 1) != 0) [[unlikely]] {
#pragma unroll 1
    for (int leader = 0; leader < warp_size(); leader += team.lanes) {
      if (__shfl(team.is_real && !is_in_range ? 1 : 0, leader) == 0) continue;
      const std::int64_t its = __shfl(index, leader);
      const group_statistics exact = exact_statistics<IsBackward>(problem, its * size);
      if (its == index) found = exact;
    }
  }
  if (team.stores()) problem.of_groups[index] = found;
}

/// Takes the mean of a group's columns, each times its gamma. The slices' moments are no longer needed, so that takes
/// their place.
__device__ __forceinline__ void weigh_group(const channel_norm_problem& problem, const lane_team& team) {
  const std::int64_t first = team.item * problem.group_size, first_channel = first % problem.channels;
  const float share = 1 / static_cast<float>(problem.group_size);
  moments own{};
#pragma unroll 1
  for (std::int64_t i = team.member; i < problem.group_size; i += team.lanes) {
    const float weight = number_at(problem.gamma, first_channel + i, 1) * share;
    own.mean += weight * problem.of_groups[first + i].mean;
    own.sum += weight * problem.of_groups[first + i].variance;
  }
  own = {0, warp_sum(own.mean, team.lanes), warp_sum(own.sum, team.lanes)};
  if (team.stores()) problem.of_slices[team.item] = own;
}

// Nothing waits for these two, so they come last.

__device__ __forceinline__ void report_gradients(const channel_norm_problem& problem, const lane_team& team) {
  constexpr int at_once = 8;
  long_sum<std::array<float, 2>, float> sums{};
#pragma unroll 1
  for (std::int64_t first = team.member; first < problem.samples; first += at_once * team.lanes) {
    std::array<float, 2> terms{};
#pragma unroll
    for (int i = 0; i < at_once; ++i) {
      const std::int64_t sample = first + i * team.lanes;
      const group_statistics column =
          problem.of_groups[min(sample, problem.samples - 1) * problem.channels + team.item];
      if (sample < problem.samples) terms[0] += column.mean, terms[1] += column.variance;
    }
    sums.add(terms);
  }
  const auto totals = run_of<float, 2>(
      [&](int i) { return warp_sum(sums.sum[i], team.lanes) * static_cast<float>(problem.positions); });
  if (!team.stores()) return;
  store_number(problem.diff_beta, team.item, totals[0]);
  store_number(problem.diff_gamma, team.item, totals[1]);
}

__device__ __forceinline__ void report_group(const channel_norm_problem& problem, std::int64_t group) {
  const group_statistics whole = problem.of_groups[group];
  const auto count = static_cast<float>(problem.group_size * problem.positions);
  const float kept = problem.running.kept, taken = problem.running.taken;
  const bool is_unbiased = problem.running.is_unbiased;
  const auto update = [&](const listed_numbers& running, float value, float weight) {
    // A term whose weight is 0 has no effect, even if it is not finite.
    store_number(running, group,
                 (kept != 0 ? kept * number_at(running, group) : 0) + (weight != 0 ? weight * value : 0));
  };
  store_number(problem.mean, group, whole.mean);
  store_number(problem.variance, group,
               problem.has_inverse_deviation ? whole.inverse * whole.prescale : whole.variance);
  update(problem.running_mean, whole.mean, taken);
  update(problem.running_variance, whole.variance, is_unbiased && count > 1 ? taken * count / (count - 1) : taken);
}

}  // namespace gantry::detail
