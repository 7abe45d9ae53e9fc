// A thread's share of a channel norm in any layout: one channel, whose positions it takes in runs.
//
// Neighbouring threads follow memory. They share a channel where its positions are contiguous, and otherwise take
// neighbouring channels. If the positions are then evenly spaced, the runs of a channel's threads interleave, so that a
// warp's loads are of neighbouring pixels. That also takes far fewer instructions.
#pragma once

#include "kernels/core/run_place.hpp"
#include "kernels/dnn/norm/channel_norm.hpp"

namespace gantry::detail {

template <bool IsBackward, bool Interleaves = false>
struct run_share {
  static constexpr int width = 1, resident_blocks = 3, at_once = IsBackward ? 2 : 4;
  static constexpr bool is_backward = IsBackward;
  struct kept_loads {};

  int sharers, place;
  std::int64_t first_column, slice, first_run;

  __device__ run_share(const channel_norm_problem& problem, std::int64_t item)
      : sharers(channel_norm_threads >> problem.beside_bits), slice(item / problem.by_strips) {
    const unsigned sharer_bits = __ffs(sharers) - 1;
    place = static_cast<int>(problem.are_channels_fastest ? threadIdx.x & (problem.beside - 1)
                                                          : threadIdx.x >> sharer_bits);
    first_column = (item - slice * problem.strips) * problem.beside;
    first_run = slice * sharers +
                (problem.are_channels_fastest ? threadIdx.x >> problem.beside_bits : threadIdx.x & (sharers - 1));
  }

  __host__ __device__ static std::int64_t items(const channel_norm_problem& problem) {
    return problem.strips * problem.slices;
  }

  [[nodiscard]] __device__ std::int64_t end_column(const channel_norm_problem& problem) const {
    return problem.samples * problem.channels;
  }

  [[nodiscard]] __device__ int thread_of(const channel_norm_problem& problem, int its_place, int sharer) const {
    return problem.are_channels_fastest ? sharer * problem.beside + its_place : its_place * sharers + sharer;
  }

  [[nodiscard]] __device__ std::int64_t sample(const channel_norm_problem& problem) const {
    return (first_column + place) / problem.by_sample;
  }
  [[nodiscard]] __device__ std::int64_t channel(const channel_norm_problem& problem) const {
    return first_column + place - sample(problem) * problem.channels;
  }

  /// Returns the column's offsets in the output, src and diff_dst.
  [[nodiscard]] __device__ __forceinline__ run_walk<3>::offsets starts(const channel_norm_problem& problem) const {
    const auto in = [&](const channel_tensor& of) {
      return sample(problem) * of.sample_stride + channel(problem) * of.columns.strides[0];
    };
    return {in(problem.output), in(problem.src), in(problem.diff_dst)};
  }

  /// Calls `visit(store, present, src, diff_dst)` for each of its runs, where `store` takes the outputs. A second pass
  /// starts from the end, which is the likeliest to be in L2.
  template <bool IsSecond, class Visit>
  __device__ __forceinline__ void for_each(const channel_norm_problem& problem, Visit visit) const {
    if constexpr (Interleaves) {
      problem.src.type.has_bits(32) ? for_each_interleaved<IsSecond, std::uint32_t>(problem, visit)
                                    : for_each_interleaved<IsSecond, std::uint16_t>(problem, visit);
    } else {
      for_each_run<IsSecond>(problem, visit);
    }
  }

 private:
  template <bool IsSecond, class Visit>
  __device__ __forceinline__ void for_each_run(const channel_norm_problem& problem, Visit visit) const {
    const run_walk<3>& walk = problem.runs;
    const auto column_starts = starts(problem);
    const std::int64_t step = problem.slices * sharers;
    const std::int64_t last_start =
        ((walk.count() - 1) / problem.by_slices >> (__ffs(at_once * sharers) - 1)) * (at_once * step);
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
        const auto store = [&](const run_values& outputs) GANTRY_INLINE_LAMBDA {
          place_in(problem.output, 0, in_output[i], present[i]).store(outputs);
        };
        visit(store, present[i], values_of(problem.src.type, x[i]), values_of(problem.diff_dst.type, dy[i]));
      }
    }
  }

  /// Here `first_run` is its first position, and the others follow `step` apart. The tensors have one type.
  template <bool IsSecond, class Code, class Visit>
  __device__ __forceinline__ void for_each_interleaved(const channel_norm_problem& problem, Visit visit) const {
    constexpr int round = at_once * run_size;
    const data_type type = sizeof(Code) == 4                    ? data_type::f32
                           : problem.src.type == data_type::f16 ? data_type::f16
                                                                : data_type::bf16;
    const auto column_starts = starts(problem);
    const std::int64_t step = problem.slices * sharers;
    const auto count =
        static_cast<int>((problem.positions - first_run + step - 1) / problem.by_slices >> (__ffs(sharers) - 1));
    const auto stride_in = [&](int tensor) { return step * problem.runs.stride(tensor); };
#pragma unroll 1
    for (int done = 0; done < count; done += round) {
      const int first = IsSecond ? (count - 1) / round * round - done : done;
      const auto present = run_of<unsigned, at_once>(
          [&](int i) { return (1u << min(max(count - first - i * run_size, 0), int{run_size})) - 1; });
      const auto place_in = [&](const channel_tensor& in, int tensor, int i) {
        return static_cast<Code*>(in.data) + (column_starts[tensor] + first_run * problem.runs.stride(tensor)) +
               (first + i * run_size) * stride_in(tensor);
      };
      const auto load = [&](const channel_tensor& from, int tensor) GANTRY_INLINE_LAMBDA {
        return run_of<code_run<run_size>, at_once>(
            [&](int i) { return load_present(place_in(from, tensor, i), stride_in(tensor), present[i]); });
      };
      const auto x = load(problem.src, 1), dy = IsBackward ? load(problem.diff_dst, 2) : decltype(x){};
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        if (present[i] == 0) break;
        const auto store = [&](const run_values& outputs) GANTRY_INLINE_LAMBDA {
          store_present(place_in(problem.output, 0, i), stride_in(0), present[i], narrow_working(type, outputs));
        };
        visit(store, present[i], widen_working(type, x[i]), widen_working(type, dy[i]));
      }
    }
  }
};

}  // namespace gantry::detail
