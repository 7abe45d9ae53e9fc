// The main loop on Hopper.
//
// A block is three warpgroups around a ring of stages in shared memory. The first fills the ring by TMA. The other two
// multiply, 64 rows each of a tile of 128 by up to 256. Two blocks form a cluster on neighbouring tiles that need the
// same part of one operand: each fetches half of it and multicasts that to both, which saves up to a third of the reads
// from L2. Clusters stay resident and walk the output, so one tile's loads overlap the last one's stores.
//
// Where there are too few tiles to fill the device, a cluster of up to 8 takes one tile instead, and splits k.
#pragma once

#include "kernels/core/take_turn.hpp"
#include "kernels/product/wgmma_epilogue.hpp"
#include "kernels/product/wgmma_roles.hpp"

namespace gantry::detail::hopper {

/// What a producer warp does for one box of each stage of a tile.
template <bool MayHaveWindows>
class box_fetch {
 public:
  __device__ box_fetch(const wgmma_problem& problem, const block_tile& tile, int box)
      : windows_(problem.common.windows), box_(box) {
    const bool is_left = box < consumers;
    const mapped_operand operand = is_left ? problem.left : problem.right;
    map_ = is_left ? &problem.left_map : &problem.right_map;
    line_ = is_left ? tile.row + box * box_lines : tile.column + (box - consumers) * box_lines;
    batch_ = static_cast<int>(
        (is_left ? problem.left_batches : problem.right_batches).offset_of(problem.common.batches, tile.batch));
    is_along_k_ = operand.is_along_k;
    is_windowed_ = MayHaveWindows && operand.is_windowed;
    is_in_taps_ = MayHaveWindows && operand.is_in_taps;
    is_shared_ = problem.schedule.pairing() == (is_left ? tile_pairing::side_by_side : tile_pairing::stacked);

    // A box past the operand's edge is left as it was, since its sums go nowhere.
    const bool exists = box < consumers + tile.columns / box_lines && line_ < operand.lines;
    bytes_ = exists ? operand.box_bytes : 0;
    is_ours_ = exists && (!is_shared_ || box % pair_blocks == static_cast<int>(blockIdx.x));
  }

  /// That land in this block, whichever block asks for them.
  [[nodiscard]] __device__ int bytes() const { return bytes_; }

  __device__ __forceinline__ void start(operand_box* stage, int k, mbarrier& filled) const {
    if (is_ours_ && is_windowed_) return start_windows(stage + box_, origin(k, batch_), filled);
    if (is_ours_ && is_in_taps_)
      return start_box(stage + box_, origin(k % windows_.by_tap_width, k / windows_.by_tap_width), filled);
    start_box(stage + box_, origin(k, batch_), filled);
  }

 private:
  static constexpr std::uint16_t whole_cluster = (1 << pair_blocks) - 1;

  [[nodiscard]] __device__ __forceinline__ box_origin origin(int depth, int outer) const {
    return is_along_k_ ? box_origin{depth, line_, outer} : box_origin{line_, depth, outer};
  }

  __device__ __forceinline__ void start_box(operand_box* to, box_origin from, mbarrier& filled) const {
    if (is_ours_ && is_shared_) multicast_box(to, *map_, from, filled, whole_cluster);
    if (is_ours_ && !is_shared_) load_box(to, *map_, from, filled);
  }

  /// Whichever way the operand lies, a line of the box is a window, and its elements are channels of one tap.
  __device__ __forceinline__ void start_windows(operand_box* to, box_origin from, mbarrier& filled) const {
    const window_view::corner corner = windows_.corner_of(from.line);
    const window_view::tap tap = windows_.tap_of(from.element);
    const pixels_origin at{from.batch * windows_.channels + tap.channel, corner.at, corner.image, tap.from_corner};
    load_pixels(to, *map_, windows_.has_depth(), at, filled, is_shared_ ? whole_cluster : 0);
  }

  const window_view& windows_;
  const CUtensorMap* map_;
  int box_, line_, batch_, bytes_;
  bool is_along_k_, is_windowed_, is_in_taps_, is_shared_, is_ours_;
};

/// One thread would take longer to ask for a narrow tile's boxes than the consumers take to multiply them.
template <class Role, int StepDepth, bool MayHaveWindows>
__device__ __forceinline__ void produce(const wgmma_problem& problem, wgmma_storage& shared, int warp) {
  const tile_schedule& schedule = problem.schedule;
  ring_position at{problem.stages};
  for (int turn = blockIdx.y; turn < schedule.turns(); turn += schedule.clusters()) {
    const block_tile tile = schedule.tile_of(turn, blockIdx.x);
    const box_fetch<MayHaveWindows> first(problem, tile, warp), second(problem, tile, warp + producer_warps);
    const int first_k = (problem.common.part_of(tile.batch) * problem.k_steps + Role::first_step(problem)) * StepDepth;
    const int depth = Role::steps(problem) * StepDepth;
#pragma unroll 1
    for (int k = first_k; k < first_k + depth; k += StepDepth, at.advance()) {
      operand_box* stage = shared.ring + at.stage * problem.stage_boxes;
      mbarrier& filled = shared.filled[at.stage];
      shared.drained[at.stage].wait(at.parity ^ 1);
      filled.arrive_expecting(first.bytes() + second.bytes());
      first.start(stage, k, filled);
      second.start(stage, k, filled);
    }
  }
}

/// A consumer warp's place in the ring.
template <class Role, data_type Left, data_type Right>
class consumer {
 public:
  using sum = std::conditional_t<is_integer(Left), integer_sum, float>;
  using tile_sums = accumulator<sum, Role::most_columns>;

  __device__ consumer(const wgmma_problem& problem, wgmma_storage& shared, int warp)
      : problem_(problem), shared_(shared), ring_(shared.ring), left_box_(warp / 4), at_{problem.stages} {}

  /// Leaves the tile's sums in the first `columns` of `sums`. The instruction spells out the width and the transposes,
  /// so each has a loop of its own.
  __device__ __forceinline__ void multiply(tile_sums& sums, int columns) {
    if constexpr (Role::most_columns > 128) {
      if (columns > 192) return multiply<256>(sums);
      if (columns > 128) return multiply<192>(sums);
    }
    columns > 64 ? multiply<128>(sums) : multiply<64>(sums);
  }

 private:
  template <int Columns>
  __device__ __forceinline__ void multiply(tile_sums& sums) {
    if constexpr (bits_of(Left) == 16) {
      const bool left = problem_.left.is_along_k, right = problem_.right.is_along_k;
      if (!left) return right ? accumulate<Columns, false, true>(sums) : accumulate<Columns, false, false>(sums);
      if (!right) return accumulate<Columns, true, false>(sums);
    } else if constexpr (is_ocp_f8(Left)) {
      if (!problem_.common.accumulates_fast) return accumulate_in_f32<Columns>(sums);
    }
    accumulate<Columns, true, true>(sums);
  }

  /// One batch is always in flight, so a stage is released a step after it was issued.
  template <int Columns, bool IsLeftAlongK, bool IsRightAlongK>
  __device__ __forceinline__ void accumulate(tile_sums& sums) {
    // A path around the loop would make ptxas copy the sums, and then run one instruction at a time (its note C7515).
    const int steps = Role::steps(problem_);
    __builtin_assume(steps > 0);
    unsigned previous = 0;
#pragma unroll 1
    for (int step = 0; step < steps; ++step, at_.advance()) {
      issue<Columns, IsLeftAlongK, IsRightAlongK>(sums, await_stage(), 0, step > 0);
      wait_for_previous_batch();
      if (step > 0) release(previous);
      previous = at_.stage;
    }
    sums.wait_for_all();
    release(previous);
  }

  /// With 8-bit floats the instruction's own sums keep only about 14 bits. So it starts afresh at each step, and its
  /// result is added in f32. That takes a second accumulator, for which there is room at half the widest tile. While
  /// one warpgroup adds, the other multiplies.
  template <int Columns>
  __device__ __forceinline__ void accumulate_in_f32(tile_sums& sums) {
    constexpr int part_columns = Columns % 128 == 0 ? 128 : 64, parts = Columns / part_columns;
    accumulator<float, part_columns> part;
#pragma unroll
    for (int i = 0; i < Columns / 2; ++i) sums.values[i] = 0;
#pragma unroll 1
    for (int step = 0; step < Role::steps(problem_); ++step, at_.advance()) {
      const box_address stage = await_stage();
#pragma unroll
      for (int p = 0; p < parts; ++p) {
        issue<part_columns, true, true>(part, stage, p * part_columns, false);
        part.wait_for_all();
        if (p == parts - 1) release(at_.stage);
#pragma unroll
        for (int i = 0; i < part.size; ++i) sums.values[p * part.size + i] += part.values[i];
      }
    }
  }

  template <int Columns, bool IsLeftAlongK, bool IsRightAlongK, class Sums>
  __device__ __forceinline__ void issue(Sums& sums, box_address stage, int first_column, bool keeps) const {
    begin_batch();
#pragma unroll
    for (int slice = 0; slice < slices_per_box; ++slice) {
      sums.template multiply_add<Columns, Left, Right, IsLeftAlongK, IsRightAlongK>(
          (stage + left_box_).describe<IsLeftAlongK>(slice),
          (stage + (consumers + first_column / box_lines)).describe<IsRightAlongK>(slice), keeps || slice > 0);
    }
    end_batch();
  }

  __device__ __forceinline__ box_address await_stage() const {
    shared_.filled[at_.stage].wait(at_.parity);
    return ring_ + at_.stage * problem_.stage_boxes;
  }

  __device__ __forceinline__ void release(unsigned stage) const { Role::release(shared_.drained[stage]); }

  const wgmma_problem& problem_;
  wgmma_storage& shared_;
  box_address ring_;
  int left_box_;
  ring_position at_;
};

template <class Role, data_type Left, data_type Right>
__device__ __forceinline__ void consume(const wgmma_problem& problem, wgmma_storage& shared, int warp) {
  const tile_schedule& schedule = problem.schedule;
  consumer<Role, Left, Right> ring(problem, shared, warp);
  warp_output<typename decltype(ring)::sum, Role::most_columns> output(problem, shared, warp);
  for (int turn = blockIdx.y; turn < schedule.turns(); turn += schedule.clusters()) {
    block_tile tile = schedule.tile_of(turn, blockIdx.x);
    typename decltype(ring)::tile_sums sums;
    ring.multiply(sums, tile.columns);
    tile.row += warp * warp_rows;
    if (Role::gather(problem, shared, sums, warp, tile)) output.store(sums, tile);
  }
  output.drain();
}

/// f32 stands for tf32.
template <data_type Left, data_type Right, class Role = paired_block>
__global__ void __launch_bounds__(block_threads, 1) wgmma_product(const __grid_constant__ wgmma_problem problem) {
  extern __shared__ wgmma_storage aligned_storage[];
  wgmma_storage& shared = aligned_storage[0];

  if (threadIdx.x < most_stages) {
    shared.filled[threadIdx.x].initialise(producer_warps);
    Role::initialise(shared, threadIdx.x);
    mbarrier::publish();
  }
  if (threadIdx.x == 32) {
    prefetch(problem.left_map);
    prefetch(problem.right_map);
    if (problem.mapped_columns > 0) prefetch(problem.output_map);
  }
  platform::cluster_arrive_relaxed();
  platform::cluster_wait();
  take_turn();

  // The shuffle shows the compiler that a warp agrees on this, which keeps descriptors in uniform registers.
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp < producer_warps) {
    shrink_registers<40>();
    constexpr int step_depth = line_bytes * 8 / bits_of(Left);
    const bool has_windows =
        (bits_of(Left) == 16 || is_integer(Left)) && (problem.left.is_windowed || problem.right.is_windowed);
    if (is_elected()) {
      has_windows ? produce<Role, step_depth, true>(problem, shared, warp)
                  : produce<Role, step_depth, false>(problem, shared, warp);
    }
  } else {
    grow_registers<232>();
    consume<Role, Left, Right>(problem, shared, warp - producer_warps);
  }

  // No block may return while another can still arrive at its barriers.
  __syncwarp();
  platform::cluster_arrive_relaxed();
  platform::cluster_wait();
}

}  // namespace gantry::detail::hopper
