// A thread's share of a channel norm in any layout: one channel, whose positions it takes in runs.
//
// Neighbouring threads follow memory. They share a channel where its positions are contiguous, and otherwise take
// neighbouring channels.
#pragma once

#include "kernels/core/run_place.hpp"
#include "kernels/dnn/norm/channel_norm.hpp"

namespace gantry::detail {

template <bool IsBackward>
struct run_share {
  static constexpr int width = 1, resident_blocks = 3, at_once = IsBackward ? 2 : 4;
  static constexpr bool is_backward = IsBackward;
  struct kept_loads {};

  int sharers, place;
  std::int64_t first_column, slice, first_run;

  __device__ run_share(const channel_norm_problem& problem, std::int64_t item)
      : sharers(channel_norm_threads / problem.beside),
        place(static_cast<int>(problem.are_channels_fastest ? threadIdx.x % problem.beside : threadIdx.x / sharers)),
        first_column(item % problem.strips * problem.beside),
        slice(item / problem.strips),
        first_run(slice * sharers +
                  (problem.are_channels_fastest ? threadIdx.x / problem.beside : threadIdx.x % sharers)) {}

  __host__ __device__ static std::int64_t items(const channel_norm_problem& problem) {
    return problem.strips * problem.slices;
  }

  [[nodiscard]] __device__ std::int64_t end_column(const channel_norm_problem& problem) const {
    return problem.samples * problem.channels;
  }

  [[nodiscard]] __device__ int thread_of(const channel_norm_problem& problem, int its_place, int sharer) const {
    return problem.are_channels_fastest ? sharer * problem.beside + its_place : its_place * sharers + sharer;
  }

  /// Returns the column's offsets in the output, src and diff_dst.
  [[nodiscard]] __device__ __forceinline__ run_walk<3>::offsets starts(const channel_norm_problem& problem) const {
    const std::int64_t sample = (first_column + place) / problem.channels;
    const std::int64_t channel = first_column + place - sample * problem.channels;
    const auto in = [&](const channel_tensor& of) {
      return sample * of.sample_stride + channel * of.columns.strides[0];
    };
    return {in(problem.output), in(problem.src), in(problem.diff_dst)};
  }

  /// Calls `visit(output, present, src, diff_dst)` for each of its runs. A second pass starts from the end, which is
  /// the likeliest to be in L2.
  template <bool IsSecond, class Visit>
  __device__ __forceinline__ void for_each(const channel_norm_problem& problem, Visit visit) const {
    const run_walk<3>& walk = problem.runs;
    const auto column_starts = starts(problem);
    const std::int64_t step = problem.slices * sharers;
    const std::int64_t last_start = (walk.count() - 1) / (at_once * step) * (at_once * step);
    const auto place_in = [&](const channel_tensor& in, int tensor, std::int64_t start, unsigned present) {
      return run_place(in.data, in.type, start, walk.stride(tensor), present);
    };
#pragma unroll 1
    for (std::int64_t done = 0; done < walk.count(); done += at_once * step) {
      const std::int64_t first = first_run + (IsSecond ? last_start - done : done);
      std::int64_t in_output[at_once];
      unsigned present[at_once];
      loaded_run x[at_once], dy[at_once] = {};
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        const auto run = walk.at(first + i * step, walk.count(), problem.output.data, column_starts);
        in_output[i] = run.starts[0];
        present[i] = run.present;
        x[i] = place_in(problem.src, 1, run.starts[1], run.present).load();
        if (IsBackward) dy[i] = place_in(problem.diff_dst, 2, run.starts[2], run.present).load();
      }
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        if (present[i] == 0) continue;
        visit(place_in(problem.output, 0, in_output[i], present[i]), present[i], values_of(problem.src.type, x[i]),
              values_of(problem.diff_dst.type, dy[i]));
      }
    }
  }
};

}  // namespace gantry::detail
