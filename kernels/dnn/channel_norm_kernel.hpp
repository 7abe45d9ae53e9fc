// Three phases, with a grid barrier between them: the moments of each slice, those of each group, and the rewrite.
#pragma once

#include "kernels/core/access.hpp"
#include "kernels/core/codes.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/channel_norm.hpp"

namespace gantry::detail {

constexpr int channel_norm_threads = 256, max_threads_beside = 64;
constexpr int channel_norm_loads = 8;  ///< In flight, for each thread.

/// Chan's rule, under which a large mean costs no accuracy.
template <bool IsBackward>
__device__ __forceinline__ moments merged(const moments& a, const moments& b) {
  const float count = a.count + b.count, weight = count > 0 ? b.count / count : 0, gap = b.mean - a.mean;
  return {count, a.mean + gap * weight, a.sum + b.sum + (IsBackward ? 0 : a.count * weight * gap * gap)};
}

__device__ __forceinline__ float number_at(const row_operand& numbers, std::int64_t index, float otherwise = 0) {
  if (numbers.data == nullptr) return otherwise;
  return scalar_access{numbers.type}.load_element(numbers.data, numbers.columns.offset(index));
}

__device__ __forceinline__ void store_number(const row_operand& numbers, std::int64_t index, float value) {
  if (numbers.data != nullptr)
    scalar_access{numbers.type}.store_element(numbers.data, numbers.columns.offset(index), value);
}

/// A thread's share of a slice: `count` positions, `sharers` apart, of `Access::width` channels.
template <class Access>
struct slice_share {
  std::int64_t sample, channel, slice, first, count;
  int sharers;

  __device__ slice_share(const channel_norm_problem& problem, std::int64_t item)
      : sample(item / problem.strips / problem.slices),
        channel((item % problem.strips * problem.beside + threadIdx.x % problem.beside) * Access::width),
        slice(item / problem.strips % problem.slices),
        first(slice * problem.slice_length + threadIdx.x / problem.beside),
        sharers(channel_norm_threads / problem.beside) {
    const std::int64_t end = min((slice + 1) * problem.slice_length, problem.positions);
    count = channel < problem.channels && first < end ? (end - first + sharers - 1) / sharers : 0;
  }

  [[nodiscard]] __device__ __forceinline__ std::int64_t offset(const channel_tensor& in, std::int64_t step) const {
    const std::int64_t position = first + step * sharers;
    return sample * in.sample_stride + channel * in.columns.strides[0] +
           (Access::width > 1 ? position * in.rows.strides[0] : in.rows.offset(position));
  }

  [[nodiscard]] __device__ __forceinline__ auto load(const channel_tensor& in, std::int64_t step) const {
    return Access{in.type}.load(in.data, offset(in, step));
  }

  /// Calls `visit(step, src, diff_dst)` for each of its positions, upwards or downwards.
  template <bool IsBackward, bool Descends, class Visit>
  __device__ __forceinline__ void for_each(const channel_norm_problem& problem, Visit visit) const {
    constexpr int at_once = IsBackward ? channel_norm_loads / 2 : channel_norm_loads;
    const auto step_of = [&](std::int64_t i) { return Descends ? count - 1 - i : i; };
#pragma unroll 1
    for (std::int64_t done = 0; done < count; done += at_once) {
      const int remaining = static_cast<int>(min(count - done, std::int64_t{at_once}));
      typename Access::raw x[at_once] = {}, dy[at_once] = {};
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        if (i < remaining) x[i] = load(problem.src, step_of(done + i));
        if (i < remaining && IsBackward) dy[i] = load(problem.diff_dst, step_of(done + i));
      }
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        if (i < remaining) visit(step_of(done + i), Access::widen(x[i]), Access::widen(dy[i]));
      }
    }
  }
};

template <class Access, bool IsBackward>
__device__ __forceinline__ void summarise_slice(const channel_norm_problem& problem, const slice_share<Access>& own) {
  constexpr int width = Access::width;
  fragment<width> origin{}, firsts{}, seconds{};
  if (own.count > 0) {
    origin = IsBackward ? run_of<float, width>([&](int e) { return number_at(problem.mean, own.channel + e); })
                        : Access::widen(own.load(problem.src, 0));
  }
  own.template for_each<IsBackward, false>(problem, [&](std::int64_t, const auto& x, const auto& dy) {
#pragma unroll
    for (int e = 0; e < width; ++e) {
      const float difference = x[e] - origin[e], term = IsBackward ? dy[e] : difference;
      firsts[e] += term;
      seconds[e] += term * difference;
    }
  });

  __shared__ moments held[width][channel_norm_threads];
  const auto count = static_cast<float>(own.count), share = count > 0 ? 1 / count : 0;
#pragma unroll
  for (int e = 0; e < width; ++e) {
    const float mean = firsts[e] * share;
    held[e][threadIdx.x] =
        IsBackward ? moments{count, mean, seconds[e]} : moments{count, origin[e] + mean, seconds[e] - mean * firsts[e]};
  }
  __syncthreads();
#pragma unroll 1
  for (int half = channel_norm_threads / 2; half >= problem.beside; half /= 2) {
    for (int i = static_cast<int>(threadIdx.x); i < half * width; i += channel_norm_threads) {
      moments* const pair = held[i / half] + i % half;
      *pair = merged<IsBackward>(pair[0], pair[half]);
    }
    __syncthreads();
  }
  if (static_cast<int>(threadIdx.x) >= problem.beside || own.channel >= problem.channels) return;
  for (int e = 0; e < width; ++e) {
    problem.of_slices[(own.sample * problem.channels + own.channel + e) * problem.slices + own.slice] =
        held[e][threadIdx.x];
  }
}

/// By one warp.
template <bool IsBackward>
__device__ __forceinline__ void summarise_group(const channel_norm_problem& problem, std::int64_t group) {
  const std::int64_t parts = problem.group_size * problem.slices;
  const unsigned lane = threadIdx.x % warp_size();
  moments whole{};
  for (std::int64_t first = lane; first < parts; first += channel_norm_loads * warp_size()) {
    const auto loaded = run_of<moments, channel_norm_loads>([&](int i) {
      const std::int64_t part = first + i * warp_size();
      return part < parts ? problem.of_slices[group * parts + part] : moments{};
    });
#pragma unroll
    for (const moments& each : loaded) whole = merged<IsBackward>(whole, each);
  }
  whole = warp_reduce(whole, [](const moments& a, const moments& b) { return merged<IsBackward>(a, b); });
  if (lane != 0) return;

  problem.of_groups[group] = whole;
  if (IsBackward) {
    store_number(problem.diff_beta, group, whole.mean * whole.count);
    store_number(problem.diff_gamma, group, whole.sum * rsqrtf(number_at(problem.variance, group) + problem.epsilon));
    return;
  }
  const auto store = [&](const row_operand& of_batch, const row_operand& running, float value) {
    store_number(of_batch, group, value);
    store_number(running, group, problem.momentum * number_at(running, group) + (1 - problem.momentum) * value);
  };
  store(problem.mean, problem.running_mean, whole.mean);
  store(problem.variance, problem.running_variance, whole.sum / whole.count);
}

/// output = (src - centre) scale + shift + gain diff_dst
struct channel_formula {
  float centre, scale, shift, gain;
};

template <bool IsBackward>
__device__ __forceinline__ channel_formula formula_of(const channel_norm_problem& problem, std::int64_t sample,
                                                      std::int64_t channel) {
  const std::int64_t column = sample * problem.channels + channel;
  const std::int64_t group = problem.group_size == 1 ? column : column / problem.group_size;
  const bool is_given = problem.kind != channel_norm_kind::training;
  const moments found = problem.kind == channel_norm_kind::inference ? moments{} : problem.of_groups[group];
  const float gamma = number_at(problem.gamma, channel, 1), beta = number_at(problem.beta, channel);
  const float centre = is_given ? number_at(problem.mean, group) : found.mean;
  const float variance = is_given ? number_at(problem.variance, group) : found.sum / found.count;
  const float inverse = rsqrtf(variance + problem.epsilon), gain = gamma * inverse;
  if (IsBackward) return {centre, -gain * inverse * inverse * found.sum / found.count, -gain * found.mean, gain};
  return {centre, gain, beta, 0};
}

/// It goes downwards, since the slice's end is still in L2.
template <class Access, bool IsBackward>
__device__ __forceinline__ void rewrite_slice(const channel_norm_problem& problem, const slice_share<Access>& own) {
  // Each formula waits for memory, so the threads that share channels work out one each.
  constexpr int width = Access::width;
  __shared__ channel_formula of_strip[width][max_threads_beside];
  const unsigned place = threadIdx.x % problem.beside;
  for (unsigned e = threadIdx.x / problem.beside; e < width && own.channel < problem.channels; e += own.sharers)
    of_strip[e][place] = formula_of<IsBackward>(problem, own.sample, own.channel + e);
  __syncthreads();
  if (own.count == 0) return;

  const auto formulas = run_of<channel_formula, width>([&](int e) { return of_strip[e][place]; });
  own.template for_each<IsBackward, true>(problem, [&](std::int64_t step, const auto& x, const auto& dy) {
    const auto values = run_of<float, width>([&](int e) {
      const channel_formula& f = formulas[e];
      return (x[e] - f.centre) * f.scale + (IsBackward ? f.shift + f.gain * dy[e] : f.shift);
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
  take_turn();

  if (begins(0)) {
    for (std::int64_t item = blockIdx.x; item < items; item += gridDim.x) {
      summarise_slice<Access, IsBackward>(problem, {problem, item});
      __syncthreads();
    }
  }
  if (begins(1)) {
    const std::int64_t warps = gridDim.x * (channel_norm_threads / warp_size());
    for (std::int64_t group = threadIdx.x / warp_size() * gridDim.x + blockIdx.x; group < groups; group += warps)
      summarise_group<IsBackward>(problem, group);
  }
  if (begins(2)) {
    for (std::int64_t item = blockIdx.x; item < items; item += gridDim.x) {
      rewrite_slice<Access, IsBackward>(problem, {problem, item});
      __syncthreads();
    }
  }
}

}  // namespace gantry::detail
