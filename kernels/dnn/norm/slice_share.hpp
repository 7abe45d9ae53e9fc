// A thread's share of a channel norm whose channels are whole, aligned packs. It reads its positions twice, and this is
// how it keeps them close by.
//
// The first few stay in its registers. The others come through a ring in shared memory, in which each thread has slots
// of its own, so it waits for no other thread. The first pass goes up and the second goes down. The second thus starts
// on what the first has left in the ring, and continues with what it has left in L2.
#pragma once

#include "kernels/arch/sm80/cp_async.hpp"
#include "kernels/core/access.hpp"
#include "kernels/dnn/norm/channel_norm.hpp"

namespace gantry::detail {

constexpr int max_threads_beside = 128;
constexpr int stage_loads = 4;  ///< The loads of one thread in a stage.

/// A block still has on the chip what it read only if it has a single slice, and one launch makes both passes.
enum class slice_pass { first, second, second_from_chip };

/// A thread's share of a slice: `count` positions, `spacing` apart, of `Access::width` channels. The slices interleave,
/// so that the blocks sweep through memory together.
template <class Access, bool IsBackward>
struct slice_share {
  static constexpr int width = Access::width, resident_blocks = 2;
  static constexpr bool is_backward = IsBackward;
  /// As many packs as fit beside everything else in a thread's 128 registers.
  using kept_loads = std::array<pack, IsBackward ? 6 : 8>;

  std::int64_t sample, channel, slice, first, spacing, count, first_column;
  int sharers, row_axis;  ///< With a spread, its channels are places of a row, and its positions are rows.

  __device__ slice_share(const channel_norm_problem& problem, std::int64_t item)
      : sharers(channel_norm_threads >> problem.beside_bits), row_axis(problem.spread.value() > 1 ? 1 : 0) {
    const std::int64_t of_strip = item / problem.by_strips, strip = item - of_strip * problem.strips;
    sample = of_strip / problem.by_slices;
    slice = of_strip - sample * problem.slices;
    channel = (strip * problem.beside + (threadIdx.x & (problem.beside - 1))) * width;
    first = slice * sharers + (threadIdx.x >> problem.beside_bits);
    spacing = problem.slices * sharers;
    count = has_channels(problem)
                ? (problem.src.rows.extents[row_axis] - first + spacing - 1) / problem.by_slices >> (__ffs(sharers) - 1)
                : 0;
    first_column = sample * problem.channels + strip * problem.beside * width;
  }

  __host__ __device__ static std::int64_t items(const channel_norm_problem& problem) {
    return problem.samples * problem.strips * problem.slices;
  }

  [[nodiscard]] __device__ std::int64_t end_column(const channel_norm_problem& problem) const {
    return (sample + 1) * problem.channels * problem.spread.value();
  }
  [[nodiscard]] __device__ bool has_channels(const channel_norm_problem& problem) const {
    return channel < problem.channels * problem.spread.value();
  }
  /// Returns the column to which element `e` of its pack belongs.
  [[nodiscard]] __device__ std::int64_t column_of(const channel_norm_problem& problem, unsigned e) const {
    if (row_axis == 0) return sample * problem.channels + channel + e;
    const auto place = static_cast<std::uint32_t>(channel + e);
    return problem.is_folded ? place % problem.by_channels : place / problem.spread;
  }

  __device__ static int thread_of(const channel_norm_problem& problem, int place, int sharer) {
    return sharer * problem.beside + place;
  }

  [[nodiscard]] __device__ __forceinline__ std::int64_t offset(const channel_tensor& in, std::int64_t step) const {
    return sample * in.sample_stride + channel + (first + step * spacing) * in.rows.strides[row_axis];
  }

  /// Returns the address of a pack.
  [[nodiscard]] __device__ __forceinline__ const std::byte* address(const channel_tensor& in, std::int64_t step) const {
    return static_cast<const std::byte*>(in.data) + offset(in, step) * int{sizeof(pack) / Access::width};
  }

  [[nodiscard]] __device__ __forceinline__ auto load(const channel_tensor& in, std::int64_t step) const {
    return Access{in.type}.load(in.data, offset(in, step));
  }

  /// Calls `visit(step, src, diff_dst)` for each of its positions.
  template <class Visit>
  __device__ __forceinline__ void for_each(const channel_norm_problem& problem, slice_pass pass, kept_loads& kept,
                                           Visit visit) const {
    constexpr int loads = std::tuple_size_v<kept_loads>, steps = IsBackward ? loads / 2 : loads;
    if (pass != slice_pass::second_from_chip) {
      kept = {};
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        if (i % steps < count) kept[i] = load(i < steps ? problem.src : problem.diff_dst, i % steps);
      }
    }
    for_each_in_ring(problem, pass, steps, visit);
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      if (step < count) visit(step, Access::widen(kept[step]), Access::widen(kept[loads - steps + step]));
    }
  }

 private:
  template <class Visit>
  __device__ __forceinline__ void for_each_in_ring(const channel_norm_problem& problem, slice_pass pass, int first_step,
                                                   Visit visit) const {
    using raw = typename Access::raw;
    constexpr int tensors = IsBackward ? 2 : 1, stage_steps = stage_loads / tensors;
    const int direction = pass == slice_pass::first ? 1 : -1;
    if (count <= first_step) return;
    const std::int64_t rounds = (count - first_step + stage_steps - 1) / stage_steps;
    const auto stages = static_cast<int>(min(rounds, std::int64_t{problem.stages}));
    if ((count - first_step) % stage_steps != 0) allow_unwritten_shared_memory();  // The last stage is read whole.
    const auto step_of = [&](std::int64_t round) { return first_step + round * stage_steps; };
    const auto slot = [&](int stage, int load) {
      return shared_memory<raw>() + (stage * stage_loads + load) * channel_norm_threads + threadIdx.x;
    };
    const auto refill = [&](int stage, std::int64_t round) GANTRY_INLINE_LAMBDA {
      const int present =
          round < 0 || round >= rounds ? 0 : static_cast<int>(min(count - step_of(round), std::int64_t{stage_steps}));
      if (present == 0) return cp_async_commit();
      const bool is_read_again = pass == slice_pass::first && round < rounds - stages;
#pragma unroll
      for (int i = 0; i < stage_loads; ++i) {
        const channel_tensor& from = i < stage_steps ? problem.src : problem.diff_dst;
        const bool exists = i % stage_steps < present;
        const std::int64_t step = step_of(round) + i % stage_steps;
        const std::byte* const bytes = address(from, step);
        is_read_again ? start_copy_if(exists, slot(stage, i), bytes)
                      : start_last_copy_if(exists, slot(stage, i), bytes);
      }
      cp_async_commit();
    };

    // Round r has stage r % stages. Before the first round, the loop only fills the ring.
    const std::int64_t start = direction > 0 ? 0 : rounds - 1;
    int stage = static_cast<int>(start % stages);
#pragma unroll 1
    for (std::int64_t done = pass == slice_pass::second_from_chip ? 0 : -stages; done < rounds; ++done) {
      const std::int64_t round = start + direction * done;
      if (done >= 0) {
        cp_async_wait(stages - 1);
#pragma unroll
        for (int i = 0; i < stage_steps; ++i) {
          const std::int64_t step = step_of(round) + i;
          const raw x = *slot(stage, i), dy = IsBackward ? *slot(stage, stage_loads - stage_steps + i) : raw{};
          if (step < count) visit(step, Access::widen(x), Access::widen(dy));
        }
      }
      refill(stage, round + direction * stages);
      stage += direction;
      stage = stage == stages ? 0 : stage < 0 ? stages - 1 : stage;
    }
  }
};

}  // namespace gantry::detail
