// The phases, with a grid barrier between them: the moments of each slice, those of each group, and the rewrite. The
// backward keeps its columns apart for diff_gamma, so it takes one more phase to weigh those of a group.
#pragma once

#include "kernels/dnn/norm/group_statistics.hpp"

namespace gantry::detail {

template <bool IsBackward>
__device__ __forceinline__ channel_formula formula_of(const channel_norm_problem& problem, std::int64_t column,
                                                      const group_statistics& found) {
  const std::int64_t group = group_of(problem, column),
                     channel = column - column / problem.by_sample * problem.channels;
  const loaded_number given_gamma(problem.gamma, channel);
  if (!IsBackward && problem.kind != channel_norm_kind::inference) {
    const float beta = number_at(problem.beta, channel);
    return {found.centre, given_gamma.value_or(1) * found.inverse, beta, found.prescale};
  }

  const moments weighed = IsBackward && problem.group_size > 1 ? problem.of_slices[group] : moments{};
  const loaded_number given_mean(problem.mean, group), variance(problem.variance, group);
  const float beta = IsBackward ? 0 : number_at(problem.beta, channel);
  const float mean = given_mean.value_or(), inverse = inverse_of(problem, variance),
              gain = given_gamma.value_or(1) * inverse;
  if (!IsBackward) return {mean / 2, 2 * gain, beta, 0.5f};  // The difference of two halves cannot overflow.
  if (problem.group_size == 1) return {mean, -gain * (inverse * found.variance), -gain * found.mean, gain};
  return {mean, -inverse * (inverse * weighed.sum), -inverse * weighed.mean, gain};
}

template <bool IsBackward>
__device__ __forceinline__ channel_formula formula_of(const channel_norm_problem& problem, std::int64_t column) {
  const bool is_inference = problem.kind == channel_norm_kind::inference;
  return formula_of<IsBackward>(
      problem, column,
      is_inference ? group_statistics{} : problem.of_groups[IsBackward ? column : group_of(problem, column)]);
}

template <bool IsBackward>
__device__ __forceinline__ float rewritten(const channel_formula& f, float x, float dy) {
  if (IsBackward) return (x - f.centre) * f.scale + (f.shift + f.gain * dy);
  return fmaf(f.gain, x, -f.centre) * f.scale + f.shift;
}

template <class Access, bool IsBackward>
__device__ __forceinline__ void rewrite_slice(const channel_norm_problem& problem,
                                              const slice_share<Access, IsBackward>& own, slice_pass pass, auto& kept) {
  // Each formula waits for memory, so the threads that share channels work out one each.
  constexpr int width = Access::width;
  auto& of_strip = block_scratch<width>().of_strip;
  const unsigned place = threadIdx.x & (problem.beside - 1);
  for (unsigned e = threadIdx.x >> problem.beside_bits; e < width && own.has_channels(problem); e += own.sharers)
    of_strip[e][place] = formula_of<IsBackward>(problem, own.column_of(problem, e));
  block_sync();
  if (own.count == 0) return;

  const auto formulas = run_of<channel_formula, width>([&](int e) { return of_strip[e][place]; });
  own.for_each(problem, pass, kept, [&](std::int64_t step, const auto& x, const auto& dy) {
    Access{problem.output.type}.store(
        problem.output.data, own.offset(problem.output, step),
        run_of<float, width>([&](int e) { return rewritten<IsBackward>(formulas[e], x[e], dy[e]); }));
  });
}

template <bool IsBackward, bool Interleaves>
__device__ __forceinline__ void rewrite_slice(const channel_norm_problem& problem,
                                              const run_share<IsBackward, Interleaves>& own, slice_pass /*pass*/,
                                              auto& /*kept*/) {
  if (own.first_column + own.place >= own.end_column(problem)) return;
  const channel_formula formula = formula_of<IsBackward>(problem, own.first_column + own.place);
  own.template for_each<true>(problem, [&](const auto& store, unsigned /*present*/, const run_values& x,
                                           const run_values& dy) GANTRY_INLINE_LAMBDA {
    store(run_of<float, run_size>([&](int e) { return rewritten<IsBackward>(formula, x[e], dy[e]); }));
  });
}

/// Takes the positions that are left over when an image is folded, with a thread for each channel. The last block comes
/// first, since it has nothing else to do.
template <bool IsBackward>
GANTRY_SLOW_PATH void take_tail(const channel_norm_problem& problem, channel_norm_phase phase) {
  const std::int64_t channels = problem.channels, threads = std::int64_t{gridDim.x} * channel_norm_threads;
  const unsigned present = (1u << problem.tail) - 1;
#pragma unroll 1
  for (std::int64_t channel = threads - 1 - this_grid().thread_rank(); channel < channels; channel += threads) {
    const auto place_in = [&](const channel_tensor& in) {
      return run_place(in.data, in.type, (problem.positions - problem.tail) * channels + channel, channels, present);
    };
    const loaded_run loaded = place_in(problem.src).gather(),
                     gradients = IsBackward ? place_in(problem.diff_dst).gather() : loaded_run{};
    const run_values x = values_of(problem.src.type, loaded), dy = values_of(problem.src.type, gradients);
    if (phase == channel_norm_phase::rewrite) {
      const channel_formula formula = formula_of<IsBackward>(problem, channel);
      place_in(problem.output).scatter(rounded_run(problem.output.type, run_of<float, run_size>([&](int e) {
                                                     return rewritten<IsBackward>(formula, x[e], dy[e]);
                                                   })));
      continue;
    }
    const float origin = IsBackward ? number_at(problem.mean, channel) : x[0];
    const fragment<2> sums = sums_of_run<IsBackward>(padded(x, present, origin), dy, origin);
    problem.of_slices[(channel + 1) * problem.parts_of_column - 1] =
        moments_of<IsBackward>(static_cast<float>(problem.tail), origin, sums[0], sums[1]);
  }
}

template <class Share>
__global__ void __launch_bounds__(channel_norm_threads, Share::resident_blocks)
    normalise_channels(const GANTRY_GRID_CONSTANT channel_norm_problem given) {
  const channel_norm_problem& problem = in_place(&given);
  constexpr bool is_backward = Share::is_backward;
  const std::int64_t items = Share::items(problem), columns = problem.samples * problem.channels;
  const std::int64_t groups = group_of(problem, columns);
  const auto begins = [&](channel_norm_phase phase) {
    if (phase > problem.first_phase && phase <= problem.last_phase) this_grid().sync();
    return phase >= problem.first_phase && phase <= problem.last_phase;
  };
  typename Share::kept_loads kept{};
  wait_and_allow_next_launch();

  const bool has_tail = Share::width > 1 && problem.tail > 0;
  if (begins(channel_norm_phase::slices)) {
    if (has_tail) take_tail<is_backward>(problem, channel_norm_phase::slices);
    for (std::int64_t item = blockIdx.x; item < items; item += gridDim.x) {
      summarise_slice(problem, Share(problem, item), kept);
      block_sync();
    }
  }
  if (begins(channel_norm_phase::groups)) {
    for_each_by_teams(is_backward ? columns : groups, (is_backward ? 1 : problem.group_size) * problem.parts_of_column,
                      [&](const lane_team& team) GANTRY_INLINE_LAMBDA { summarise_group<is_backward>(problem, team); });
  }
  if (is_backward && problem.group_size > 1 && begins(channel_norm_phase::weights)) {
    for_each_by_teams(groups, problem.group_size, [&](const lane_team& team) { weigh_group(problem, team); });
  }
  if (!begins(channel_norm_phase::rewrite)) return;

  // It goes backwards, since the last slices are the likeliest to be in L2.
  const bool is_on_chip = problem.first_phase == channel_norm_phase::slices && items <= gridDim.x;
  for (std::int64_t item = blockIdx.x + (items - 1 - blockIdx.x) / gridDim.x * gridDim.x; item >= 0 && item < items;
       item -= gridDim.x) {
    rewrite_slice(problem, Share(problem, item), is_on_chip ? slice_pass::second_from_chip : slice_pass::second, kept);
    if (Share::width > 1) block_sync();
  }
  if (has_tail) take_tail<is_backward>(problem, channel_norm_phase::rewrite);
  if (problem.kind == channel_norm_kind::inference) return;
  if constexpr (is_backward) {
    for_each_by_teams(problem.channels, problem.samples,
                      [&](const lane_team& team) { report_gradients(problem, team); });
  } else {
    const std::int64_t threads = std::int64_t{gridDim.x} * channel_norm_threads;
    for (std::int64_t i = this_grid().thread_rank(); i < groups; i += threads)
      report_group(problem, i, problem.of_groups[i]);
  }
}

}  // namespace gantry::detail
