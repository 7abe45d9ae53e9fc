// The moments of each slice of a batch or group norm.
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
template <bool IsBackward, bool ByTeam, int AtOnce = 4, class PartAt>
__device__ __forceinline__ moments merged(std::int64_t count, PartAt part_at, int lanes = warp_size()) {
  const int step = ByTeam ? lanes : 1;
  const float origin = IsBackward ? 0 : part_at(0).mean;
  float total = 0, gaps = 0, sum = 0;
#pragma unroll 1
  for (std::int64_t first = threadIdx.x & (step - 1); first < count; first += AtOnce * step) {
    const auto loaded = run_of<moments, AtOnce>([&](int i) { return part_at(min(first + i * step, count - 1)); });
#pragma unroll
    for (int i = 0; i < AtOnce; ++i) {
      // At a branch here, nvcc would put off each load until the one before it has been added.
      const moments part = first + i * step < count ? loaded[i] : moments{0, origin, 0};
      const float gap = part.mean - origin, weighted = part.count > 0 ? part.count * gap : 0;
      total += part.count;
      gaps += weighted;
      sum += part.sum + (IsBackward ? 0 : weighted * gap);
    }
  }
  if constexpr (ByTeam) total = warp_sum(total, lanes), gaps = warp_sum(gaps, lanes), sum = warp_sum(sum, lanes);
  const float shift = total > 0 ? __fdividef(gaps, total) : 0;
  return {total, origin + shift, IsBackward ? sum : sum - shift * gaps};
}

/// Nothing waits for it until its value is taken, so several can be under way at once.
class loaded_number {
 public:
  __device__ __forceinline__ loaded_number(const listed_numbers& numbers, std::int64_t index) : numbers_(numbers) {
    const bool exists = numbers.data != nullptr, is_wide = numbers.type == data_type::f32;
    const std::int64_t offset = exists ? numbers.offset_of(index) : 0;
    word_ = load_code_if(exists && is_wide, static_cast<const std::uint32_t*>(numbers.data) + (is_wide ? offset : 0));
    half_ = load_code_if(exists && !is_wide, static_cast<const std::uint16_t*>(numbers.data) + offset);
  }

  [[nodiscard]] __device__ __forceinline__ float value_or(float otherwise = 0) const {
    return numbers_.data != nullptr ? widen_working<1>(numbers_.type, {word_ | half_})[0] : otherwise;
  }

 private:
  const listed_numbers& numbers_;
  std::uint32_t word_, half_;
};

__device__ __forceinline__ float number_at(const listed_numbers& numbers, std::int64_t index, float otherwise = 0) {
  return loaded_number(numbers, index).value_or(otherwise);
}

__device__ __forceinline__ void prefetch_number(const listed_numbers& numbers, std::int64_t index) {
  if (numbers.data != nullptr)
    prefetch_to_l2(static_cast<const std::byte*>(numbers.data) +
                   numbers.offset_of(index) * (bits_of(numbers.type) / 8));
}

__device__ __forceinline__ void store_number(const listed_numbers& numbers, std::int64_t index, float value) {
  if (numbers.data != nullptr) scalar_access{numbers.type}.store_element(numbers.data, numbers.offset_of(index), value);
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

/// Forward, these sum the differences from `origin` and their squares. Backward, they sum diff_dst, plain and times
/// those differences.
template <bool IsBackward, std::size_t N>
__device__ __forceinline__ fragment<2> sums_of_run(const std::array<float, N>& x, const std::array<float, N>& dy,
                                                   float origin) {
  fragment<2> sums{};
#pragma unroll
  for (std::size_t e = 0; e < N; ++e) {
    const float difference = x[e] - origin, term = IsBackward ? dy[e] : difference;
    sums = {sums[0] + term, sums[1] + term * difference};
  }
  return sums;
}

template <bool IsBackward>
__device__ __forceinline__ moments moments_of(float count, float origin, float first, float second) {
  const float mean = first * (count > 0 ? 1 / count : 0);
  return IsBackward ? moments{count, mean, second} : moments{count, origin + mean, second - mean * first};
}

/// Merges the sums of the block's threads, of differences from `origin`, into the moments of each column's slice.
template <class Share>
__device__ __forceinline__ void store_slice(const channel_norm_problem& problem, const Share& own, float count,
                                            const fragment<Share::width>& origin, const fragment<Share::width>& firsts,
                                            const fragment<Share::width>& seconds) {
  constexpr int width = Share::width;
  constexpr bool is_backward = Share::is_backward;
  auto& held = block_scratch<width>().of_threads;
  held.counts[threadIdx.x] = count;
#pragma unroll
  for (int e = 0; e < width; ++e) {
    const moments found = moments_of<is_backward>(count, origin[e], firsts[e], seconds[e]);
    held.means[e][threadIdx.x] = found.mean, held.sums[e][threadIdx.x] = found.sum;
  }
  block_sync();

  // A channel that few threads share is merged by one thread, and any other by a warp.
  const int places = width > 1 ? problem.merged_places : 1, parts = own.sharers * places;
  const auto channels = static_cast<int>(problem.channels);
  const bool is_by_warps = parts > 32;
  const int merger_size = is_by_warps ? warp_size() : 1, sharer_bits = __ffs(own.sharers) - 1;
  for (int i = static_cast<int>(threadIdx.x) / merger_size; i < (places > 1 ? channels : problem.beside * width);
       i += channel_norm_threads / merger_size) {
    const int in_strip = places > 1 ? i : (i & (problem.beside - 1)) * width + (i >> problem.beside_bits);
    const std::int64_t column = own.first_column + in_strip;
    if (column >= own.end_column(problem)) continue;
    const auto part_at = [&](std::int64_t part) {
      const unsigned place = in_strip + (static_cast<int>(part) >> sharer_bits) * channels, e = place % width;
      const int thread =
          own.thread_of(problem, static_cast<int>(place / width), static_cast<int>(part) & (own.sharers - 1));
      return moments{held.counts[thread], held.means[e][thread], held.sums[e][thread]};
    };
    const moments whole =
        is_by_warps ? merged<is_backward, true>(parts, part_at) : merged<is_backward, false>(parts, part_at);
    if (threadIdx.x % merger_size == 0) problem.of_slices[problem.first_part_of(column) + own.slice] = whole;
  }
}

/// A column is one channel of one sample.
__device__ __forceinline__ std::int64_t group_of(const channel_norm_problem& problem, std::int64_t column) {
  return column / problem.by_group_size;
}

template <class Access, bool IsBackward>
__device__ __forceinline__ void summarise_slice(const channel_norm_problem& problem,
                                                const slice_share<Access, IsBackward>& own, auto& kept) {
  constexpr int width = Access::width;
  fragment<width> origin{}, firsts{}, seconds{};
  if (own.count > 0 && IsBackward) {
    origin = load_working<width>(problem.mean.data, problem.mean.type, [&](int e) {
      return problem.mean.offset_of(group_of(problem, own.column_of(problem, e)));
    });
  } else if (own.count > 0) {
    origin = Access::widen(own.load(problem.src, 0));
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

template <bool IsBackward, bool Interleaves>
__device__ __forceinline__ void summarise_slice(const channel_norm_problem& problem,
                                                const run_share<IsBackward, Interleaves>& own, auto& /*kept*/) {
  float origin = 0, first = 0, second = 0;
  int count = 0;
  if (const std::int64_t column = own.first_column + own.place; column < own.end_column(problem)) {
    origin = IsBackward ? number_at(problem.mean, group_of(problem, column))
                        : scalar_access{problem.src.type}.load(problem.src.data, own.starts(problem)[1]);
    own.template for_each<false>(problem, [&](const auto& /*store*/, unsigned present, const run_values& given,
                                              const run_values& dy) {
      if (!IsBackward && count == 0) {  // A value of its own, so that one outlier costs only one thread its accuracy.
#pragma unroll
        for (int e = 0; e < run_size; ++e) origin = is_present(present, e) ? given[e] : origin;
      }
      const fragment<2> sums = sums_of_run<IsBackward>(padded(given, present, origin), dy, origin);
      first += sums[0], second += sums[1];
      count += __popc(present);
    });
    if (own.slice == 0) {  // The rewrite would otherwise have to wait for these to come from memory.
      for (const listed_numbers* numbers : {&problem.gamma, &problem.beta})
        prefetch_number(*numbers, own.channel(problem));
    }
  }
  store_slice(problem, own, static_cast<float>(count), {origin}, {first}, {second});
}

}  // namespace gantry::detail
