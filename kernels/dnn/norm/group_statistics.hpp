// The statistics of batch and group norm: the merge of a group's slices, and what is stored of it.
#pragma once

#include "kernels/dnn/norm/channel_moments.hpp"

namespace gantry::detail {

/// Returns 1 / sqrt(variance + epsilon), from the operand that was given.
__device__ __forceinline__ float inverse_of(const channel_norm_problem& problem, const loaded_number& variance) {
  const float given = variance.value_or();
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
  if (IsBackward)
    return {static_cast<float>(mean), static_cast<float>(spread * inverse_of(problem, {problem.variance, group}))};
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

/// Also returns whether f32 had the range for them.
template <bool IsBackward>
__device__ __forceinline__ std::pair<group_statistics, bool> statistics_of(const channel_norm_problem& problem,
                                                                           const moments& whole, std::int64_t column) {
  const float spread = whole.sum / whole.count, variance = spread + problem.epsilon;
  const float inverse =
      IsBackward ? inverse_of(problem, {problem.variance, group_of(problem, column)}) : rsqrtf(variance);
  return {{whole.mean, IsBackward ? spread * inverse : spread, 1, whole.mean, inverse},
          IsBackward ? std::isfinite(whole.mean + spread) : is_safe_square(variance)};
}

/// The item is a group or, in the backward, a column.
template <bool IsBackward>
__device__ __forceinline__ void summarise_group(const channel_norm_problem& problem, const lane_team& team) {
  const std::int64_t index = team.item, size = IsBackward ? 1 : problem.group_size,
                     parts = size * problem.parts_of_column;
  constexpr int at_once = 10;  // Ten rounds of a warp take an H100's slices in one go.
  const moments whole = merged<IsBackward, true, at_once>(
      parts, [&](std::int64_t part) { return problem.of_slices[index * parts + part]; }, team.lanes);
  auto [found, is_in_range] = statistics_of<IsBackward>(problem, whole, index);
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
  const std::int64_t first = team.item * problem.group_size,
                     first_channel = first - first / problem.by_sample * problem.channels;
  const float share = 1 / static_cast<float>(problem.group_size);
  moments own{};
#pragma unroll 1
  for (std::int64_t i = team.member; i < problem.group_size; i += team.lanes) {
    const group_statistics column = problem.of_groups[first + i];
    const float weight = number_at(problem.gamma, first_channel + i, 1) * share;
    own.mean += weight * column.mean;
    own.sum += weight * column.variance;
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

__device__ __forceinline__ void report_group(const channel_norm_problem& problem, std::int64_t group,
                                             const group_statistics& whole) {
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
