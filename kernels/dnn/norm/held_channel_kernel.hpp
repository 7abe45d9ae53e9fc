// Batch norm where a channel's positions lie in runs, and are few enough for the registers of one team. It reads them
// once, and needs neither a workspace nor a grid barrier.
#pragma once

#include "kernels/dnn/norm/channel_norm_kernel.hpp"

namespace gantry::detail {

/// A thread's share of its team's channel. Elements that do not exist are zeros.
template <bool IsBackward>
class held_runs {
 public:
  static constexpr int runs = 4;

  __device__ __forceinline__ held_runs(const channel_norm_problem& problem, std::int64_t channel) {
    const run_walk<3>& walk = problem.runs;
    const auto start_in = [&](const channel_tensor& of) { return channel * of.columns.strides[0]; };
    const run_walk<3>::offsets starts{start_in(problem.output), start_in(problem.src), start_in(problem.diff_dst)};
    loaded_run loaded[runs], gradients[runs] = {};
#pragma unroll
    for (int i = 0; i < runs; ++i) {
      const auto run =
          walk.at((i * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x, walk.count(), problem.output.data, starts);
      const auto load = [&](const channel_tensor& from, int tensor) {
        return run_place(from.data, from.type, run.starts[tensor], walk.stride(tensor), run.present).load();
      };
      in_output_[i] = run.starts[0], present_[i] = run.present;
      loaded[i] = load(problem.src, 1);
      if (IsBackward) gradients[i] = load(problem.diff_dst, 2);
    }
#pragma unroll
    for (int i = 0; i < runs; ++i) {
      x_[i] = values_of(problem.src.type, loaded[i]);
      dy_[i] = IsBackward ? values_of(problem.src.type, gradients[i]) : run_values{};
    }
  }

  [[nodiscard]] __device__ __forceinline__ fragment<2> sums_from(float origin) const {
    fragment<2> sums{};
#pragma unroll
    for (int i = 0; i < runs; ++i) {
      const fragment<2> of_run = sums_of_run<IsBackward>(padded(x_[i], present_[i], origin), dy_[i], origin);
      sums = {sums[0] + of_run[0], sums[1] + of_run[1]};
    }
    return sums;
  }

  __device__ __forceinline__ void rewrite(const channel_norm_problem& problem, const channel_formula& formula) const {
#pragma unroll
    for (int i = 0; i < runs; ++i) {
      run_place(problem.output.data, problem.src.type, in_output_[i], problem.runs.stride(0), present_[i])
          .store(run_of<float, run_size>([&](int e) { return rewritten<IsBackward>(formula, x_[i][e], dy_[i][e]); }));
    }
  }

 private:
  run_values x_[runs], dy_[runs];
  std::int64_t in_output_[runs];
  unsigned present_[runs];
};

template <bool IsBackward>
__global__ void __launch_bounds__(channel_norm_threads, IsBackward ? 2 : 3)
    normalise_held_channel(const GANTRY_GRID_CONSTANT channel_norm_problem given) {
  const channel_norm_problem& problem = in_place(&given);
  const std::int64_t channel = team_index();
  if (channel >= problem.channels) return;
  const team_reduction<fragment<2>, true> across_team({});
  const auto sum_across_team = [&](const fragment<2>& own) {
    return across_team(own, [](const fragment<2>& part) { return fragment<2>{warp_sum(part[0]), warp_sum(part[1])}; });
  };
  wait_and_allow_next_launch();

  const bool is_first = blockIdx.x == 0 && threadIdx.x == 0;
  if (is_first) {
    for (const listed_numbers* numbers : {&problem.gamma, IsBackward ? &problem.variance : &problem.beta})
      prefetch_number(*numbers, channel);
  }
  const auto count = static_cast<float>(problem.positions);
  group_statistics found{};

  // Where f32 lacks the range, the team starts over with exact statistics. Holding its values meanwhile would spill
  // them.
#pragma unroll 1
  for (bool is_found = false;; is_found = true) {
    const held_runs<IsBackward> held(problem, channel);
    if (!is_found) {
      const channel_tensor& src = problem.src;
      float origin = IsBackward ? number_at(problem.mean, channel)
                                : scalar_access{src.type}.load(src.data, channel * src.columns.strides[0]);
      moments whole{};
#pragma unroll 1
      for (int attempt = 0; attempt < 2; ++attempt) {
        const fragment<2> sums = sum_across_team(held.sums_from(origin));
        whole = moments_of<IsBackward>(count, origin, sums[0], sums[1]);
        // From an origin that lies far from the mean, most of the squares cancel.
        if (IsBackward || sums[1] <= 4 * whole.sum) break;
        origin = whole.mean;
      }
      std::tie(found, is_found) = statistics_of<IsBackward>(problem, whole, channel);
    }
    if (is_found) [[likely]] {
      held.rewrite(problem, formula_of<IsBackward>(problem, channel, found));
      break;
    }
    found = exact_statistics<IsBackward>(problem, channel);
    sum_across_team({});  // In place, no warp may rewrite what another is still reading.
  }

  if (!is_first) return;
  if (!IsBackward) return report_group(problem, channel, found);
  store_number(problem.diff_beta, channel, found.mean * count);
  store_number(problem.diff_gamma, channel, found.variance * count);
}

}  // namespace gantry::detail
