// Three phases, with a grid barrier between them: the moments of each slice, those of each group, and the rewrite.
#pragma once

#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/core/codes.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/norm/slice_share.hpp"

namespace gantry::detail {

/// Merges `count` parts, of which the first must not be empty, in one thread or in a whole warp. It sums differences
/// from the first part's mean, so a large mean costs no accuracy.
template <bool IsBackward, bool ByWarp, class PartAt>
__device__ __forceinline__ moments merged(std::int64_t count, PartAt part_at) {
  constexpr int at_once = ByWarp ? 10 : 4;  // Ten rounds of a warp take an H100's slices in one go.
  const int step = ByWarp ? warp_size() : 1;
  const float origin = part_at(0).mean;
  float total = 0, gaps = 0, sum = 0;
#pragma unroll 1
  for (std::int64_t first = threadIdx.x % step; first < count; first += at_once * step) {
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
  if constexpr (ByWarp) total = warp_sum(total), gaps = warp_sum(gaps), sum = warp_sum(sum);
  const float shift = __fdividef(gaps, total);
  return {total, origin + shift, IsBackward ? sum : sum - shift * gaps};
}

__device__ __forceinline__ float number_at(const row_operand& numbers, std::int64_t index, float otherwise = 0) {
  if (numbers.data == nullptr) return otherwise;
  return scalar_access{numbers.type}.load_element(numbers.data, numbers.columns.offset(index));
}

__device__ __forceinline__ void prefetch_number(const row_operand& numbers, std::int64_t index) {
  if (numbers.data != nullptr)
    prefetch_to_l2(static_cast<const std::byte*>(numbers.data) +
                   numbers.columns.offset(index) * (bits_of(numbers.type) / 8));
}

__device__ __forceinline__ void store_number(const row_operand& numbers, std::int64_t index, float value) {
  if (numbers.data != nullptr)
    scalar_access{numbers.type}.store_element(numbers.data, numbers.columns.offset(index), value);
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

template <class Access, bool IsBackward>
__device__ __forceinline__ void summarise_slice(const channel_norm_problem& problem, const slice_share<Access>& own,
                                                kept_loads<Access, IsBackward>& kept) {
  constexpr int width = Access::width;
  fragment<width> origin{}, firsts{}, seconds{};
  if (own.count > 0) {
    origin = IsBackward ? run_of<float, width>([&](int e) { return number_at(problem.mean, own.channel + e); })
                        : Access::widen(own.load(problem.src, 0));
  }
  own.template for_each<IsBackward>(problem, slice_pass::first, kept, [&](std::int64_t, const auto& x, const auto& dy) {
#pragma unroll
    for (int e = 0; e < width; ++e) {
      const float difference = x[e] - origin[e], term = IsBackward ? dy[e] : difference;
      firsts[e] += term;
      seconds[e] += term * difference;
    }
  });

  // The rewrite would otherwise have to wait for these to come from memory.
  if (own.slice == 0 && own.count > 0) {
    for (const row_operand* numbers : {&problem.gamma, &problem.beta}) prefetch_number(*numbers, own.channel);
  }

  auto& held = block_scratch<width>().of_threads;
  const auto count = static_cast<float>(own.count), share = count > 0 ? 1 / count : 0;
  held.counts[threadIdx.x] = count;
#pragma unroll
  for (int e = 0; e < width; ++e) {
    const float mean = firsts[e] * share;
    held.means[e][threadIdx.x] = IsBackward ? mean : origin[e] + mean;
    held.sums[e][threadIdx.x] = IsBackward ? seconds[e] : seconds[e] - mean * firsts[e];
  }
  block_sync();

  // A channel that few threads share is merged by one thread, and any other by a warp.
  const bool is_by_warps = own.sharers > 32;
  const int merger_size = is_by_warps ? warp_size() : 1,
            first_channel = static_cast<int>(threadIdx.x % problem.beside) * width;
  for (int i = static_cast<int>(threadIdx.x) / merger_size; i < problem.beside * width;
       i += channel_norm_threads / merger_size) {
    const int place = i & (problem.beside - 1), e = i / problem.beside;
    const std::int64_t channel = own.channel - first_channel + place * width + e;
    if (channel >= problem.channels) continue;
    const auto part_at = [&](std::int64_t sharer) {
      const int thread = static_cast<int>(sharer) * problem.beside + place;
      return moments{held.counts[thread], held.means[e][thread], held.sums[e][thread]};
    };
    const moments whole =
        is_by_warps ? merged<IsBackward, true>(own.sharers, part_at) : merged<IsBackward, false>(own.sharers, part_at);
    if (threadIdx.x % merger_size == 0)
      problem.of_slices[(own.sample * problem.channels + channel) * problem.slices + own.slice] = whole;
  }
}

/// One warp reads the group again, in f64. Nothing has been rewritten yet, so this is safe in place too.
template <bool IsBackward>
GANTRY_SLOW_PATH group_statistics exact_statistics(const channel_norm_problem& problem, std::int64_t group) {
  const std::int64_t count = problem.group_size * problem.positions;
  const std::int64_t sample = group * problem.group_size / problem.channels;
  const std::int64_t first_channel = group * problem.group_size % problem.channels;
  const auto value_in = [&](const channel_tensor& tensor, std::int64_t i) -> double {
    const std::int64_t channel = first_channel + i % problem.group_size, position = i / problem.group_size;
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
  const double variance = (IsBackward ? number_at(problem.variance, group) : spread) + problem.epsilon;
  const double prescale = variance > 1 ? 0x1p-64 : fabs(mean) < 1 ? 0x1p64 : 1;
  return {static_cast<float>(mean), static_cast<float>(IsBackward ? spread * rsqrt(variance) : spread),
          static_cast<float>(prescale), static_cast<float>(mean * prescale),
          static_cast<float>(rsqrt(variance) / prescale)};
}

/// One warp does this.
template <bool IsBackward>
__device__ __forceinline__ void summarise_group(const channel_norm_problem& problem, std::int64_t group) {
  const std::int64_t parts = problem.group_size * problem.slices;
  const moments whole =
      merged<IsBackward, true>(parts, [&](std::int64_t part) { return problem.of_slices[group * parts + part]; });
  const float spread = whole.sum / whole.count;
  const float variance = (IsBackward ? number_at(problem.variance, group) : spread) + problem.epsilon;
  const float inverse = rsqrtf(variance);

  group_statistics found{whole.mean, IsBackward ? spread * inverse : spread, 1, whole.mean, inverse};
  const bool is_in_range = IsBackward ? std::isfinite(whole.mean + spread) : is_safe_square(variance);
  if (!is_in_range) [[unlikely]]
    found = exact_statistics<IsBackward>(problem, group);
  if (threadIdx.x % warp_size() == 0) problem.of_groups[group] = found;
}

/// Nothing waits for these, so they come last.
template <bool IsBackward>
__device__ __forceinline__ void report_group(const channel_norm_problem& problem, std::int64_t group) {
  const group_statistics whole = problem.of_groups[group];
  const auto count = static_cast<float>(problem.group_size * problem.positions);
  if (IsBackward) {
    store_number(problem.diff_beta, group, whole.mean * count);
    store_number(problem.diff_gamma, group, whole.variance * count);
    return;
  }

  const float kept = problem.running.kept, taken = problem.running.taken;
  const bool is_unbiased = problem.running.is_unbiased;
  const auto store = [&](const row_operand& of_batch, const row_operand& running, float value, float weight) {
    store_number(of_batch, group, value);
    // A term whose weight is 0 has no effect, even if it is not finite.
    store_number(running, group,
                 (kept != 0 ? kept * number_at(running, group) : 0) + (weight != 0 ? weight * value : 0));
  };
  store(problem.mean, problem.running_mean, whole.mean, taken);
  store(problem.variance, problem.running_variance, whole.variance,
        is_unbiased && count > 1 ? taken * count / (count - 1) : taken);
}

template <bool IsBackward>
__device__ __forceinline__ channel_formula formula_of(const channel_norm_problem& problem, std::int64_t sample,
                                                      std::int64_t channel) {
  const std::int64_t column = sample * problem.channels + channel;
  const std::int64_t group = problem.group_size == 1 ? column : column / problem.group_size;
  const bool is_inference = problem.kind == channel_norm_kind::inference;
  const group_statistics found = is_inference ? group_statistics{} : problem.of_groups[group];
  const float gamma = number_at(problem.gamma, channel, 1), beta = number_at(problem.beta, channel);
  if (!IsBackward && !is_inference) return {found.centre, gamma * found.inverse, beta, found.prescale};

  const float mean = number_at(problem.mean, group),
              inverse = rsqrtf(number_at(problem.variance, group) + problem.epsilon);
  const float gain = gamma * inverse;
  if (IsBackward) return {mean, -gain * (inverse * found.variance), -gain * found.mean, gain};
  return {mean / 2, 2 * gain, beta, 0.5f};  // The difference of two halves cannot overflow.
}

template <class Access, bool IsBackward>
__device__ __forceinline__ void rewrite_slice(const channel_norm_problem& problem, const slice_share<Access>& own,
                                              slice_pass pass, kept_loads<Access, IsBackward>& kept) {
  // Each formula waits for memory, so the threads that share channels work out one each.
  constexpr int width = Access::width;
  auto& of_strip = block_scratch<width>().of_strip;
  const unsigned place = threadIdx.x % problem.beside;
  for (unsigned e = threadIdx.x / problem.beside; e < width && own.channel < problem.channels; e += own.sharers)
    of_strip[e][place] = formula_of<IsBackward>(problem, own.sample, own.channel + e);
  block_sync();
  if (own.count == 0) return;

  const auto formulas = run_of<channel_formula, width>([&](int e) { return of_strip[e][place]; });
  own.template for_each<IsBackward>(problem, pass, kept, [&](std::int64_t step, const auto& x, const auto& dy) {
    const auto values = run_of<float, width>([&](int e) {
      const channel_formula& f = formulas[e];
      if (IsBackward) return (x[e] - f.centre) * f.scale + (f.shift + f.gain * dy[e]);
      return fmaf(f.gain, x[e], -f.centre) * f.scale + f.shift;
    });
    Access{problem.output.type}.store(problem.output.data, own.offset(problem.output, step), values);
  });
}

template <class Access, bool IsBackward>
__global__ void __launch_bounds__(channel_norm_threads, 2)
    normalise_channels(const GANTRY_GRID_CONSTANT channel_norm_problem given) {
  const channel_norm_problem& problem = in_place(&given);
  const std::int64_t items = problem.samples * problem.strips * problem.slices;
  const std::int64_t groups = problem.samples * problem.channels / problem.group_size;
  const auto begins = [&](int phase) {
    if (phase > problem.first_phase && phase <= problem.last_phase) this_grid().sync();
    return phase >= problem.first_phase && phase <= problem.last_phase;
  };
  kept_loads<Access, IsBackward> kept{};
  wait_and_allow_next_launch();

  if (begins(0)) {
    for (std::int64_t item = blockIdx.x; item < items; item += gridDim.x) {
      summarise_slice<Access, IsBackward>(problem, {problem, item}, kept);
      block_sync();
    }
  }
  if (begins(1)) {
    const std::int64_t warps = gridDim.x * (channel_norm_threads / warp_size());
    for (std::int64_t group = threadIdx.x / warp_size() * gridDim.x + blockIdx.x; group < groups; group += warps)
      summarise_group<IsBackward>(problem, group);
  }
  if (begins(2)) {
    for (std::int64_t item = blockIdx.x; item < items; item += gridDim.x) {
      const bool is_on_chip = problem.first_phase == 0 && items <= gridDim.x;
      rewrite_slice<Access, IsBackward>(problem, {problem, item},
                                        is_on_chip ? slice_pass::second_from_chip : slice_pass::second, kept);
      block_sync();
    }
    if (problem.kind == channel_norm_kind::inference) return;
    const std::int64_t threads = std::int64_t{gridDim.x} * channel_norm_threads;
    for (std::int64_t group = this_grid().thread_rank(); group < groups; group += threads)
      report_group<IsBackward>(problem, group);
  }
}

}  // namespace gantry::detail
