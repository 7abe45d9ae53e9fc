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
  __device__ box_fetch(const wgmma_problem& problem, const block_tile& tile, unsigned box)
      : windows_(problem.common.windows),
        operand_(problem.operands[side_of(box)]),
        map_(problem.maps[side_of(box)]),
        box_(box) {
    if (box >= consumers + unsigned(tile.columns) / box_lines) return;
    line_ = box * box_lines + (box < consumers ? tile.row : tile.column - tile_rows);
    batch_ = problem.coordinate_of(side_of(box), tile.batch);

    // A box past the operand's edge is left as it was, since its sums go nowhere.
    if (line_ >= operand_.lines) return;
    bytes_ = operand_.box_bytes;
    is_ours_ = operand_.sharers == 0 || box % pair_blocks == blockIdx.x;
  }

  /// That land in this block, whichever block asks for them.
  [[nodiscard]] __device__ int bytes() const { return bytes_; }

  __device__ __forceinline__ void start(operand_box* stage, int k, mbarrier& filled) const {
    if (!is_ours_) return;
    if (MayHaveWindows && operand_.is_windowed) return start_windows(stage + box_, origin(k, batch_), filled);
    const bool is_in_taps = MayHaveWindows && operand_.is_in_taps;
    const box_origin from =
        is_in_taps ? origin(k % windows_.by_tap_width, k / windows_.by_tap_width) : origin(k, batch_);
    if (operand_.is_streamed) return stream_box(stage + box_, map_, from, filled, operand_.sharers);
    operand_.sharers != 0 ? multicast_box(stage + box_, map_, from, filled, operand_.sharers)
                          : load_box(stage + box_, map_, from, filled);
  }

 private:
  __device__ static int side_of(unsigned box) { return box < consumers ? left_side : right_side; }

  [[nodiscard]] __device__ __forceinline__ box_origin origin(int depth, int outer) const {
    return operand_.is_along_k ? box_origin{depth, line_, outer} : box_origin{line_, depth, outer};
  }

  /// Whichever way the operand lies, a line of the box is a window, and its elements are channels of one tap.
  __device__ __forceinline__ void start_windows(operand_box* to, box_origin from, mbarrier& filled) const {
    const window_view::corner corner = windows_.corner_of(from.line);
    const window_view::tap tap = windows_.tap_of(from.element);
    const pixels_origin at{from.batch * windows_.channels + tap.channel, corner.at, corner.image, tap.from_corner};
    load_pixels(to, map_, windows_.has_depth(), at, filled, operand_.sharers);
  }

  const window_view& windows_;
  const mapped_operand& operand_;
  const CUtensorMap& map_;
  int box_, line_ = 0, batch_ = 0, bytes_ = 0;
  bool is_ours_ = false;
};

/// Waits for the barriers of the whole cluster to be set up, and for the launch before this one. A producer works out
/// its first boxes before that.
__device__ __forceinline__ void await_start() {
  platform::cluster_wait();
  take_turn();
}

/// One thread would take longer to ask for a narrow tile's boxes than the consumers take to multiply them.
template <class Role, int StepDepth, bool MayHaveWindows>
__device__ __forceinline__ void produce(const wgmma_problem& problem, wgmma_storage& shared, int warp) {
  const tile_schedule& schedule = problem.schedule;
  ring_position at{problem.stages};
  for (int turn = blockIdx.y; turn < schedule.turns(); turn += schedule.clusters()) {
    const block_tile tile = schedule.tile_of(turn, blockIdx.x);
    const box_fetch<MayHaveWindows> first(problem, tile, warp), second(problem, tile, warp + producer_warps);
    const int part = problem.batch_rank > 0 ? problem.common.part_of(tile.batch) : 0;
    const int first_k = (part * problem.k_steps + Role::first_step(problem)) * StepDepth;
    const int depth = Role::steps(problem) * StepDepth;
    if (turn == static_cast<int>(blockIdx.y)) await_start();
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

  // A block must outlive the other one's last arrivals at its barriers.
#pragma unroll 1
  for (int i = 0; i < problem.stages; ++i, at.advance()) shared.drained[at.stage].wait(at.parity ^ 1);
}

/// A consumer warp's place in the ring.
template <class Role, data_type Left, data_type Right>
class consumer {
 public:
  using sum = std::conditional_t<is_integer(Left), integer_sum, float>;
  using tile_sums = accumulator<sum, Role::most_columns>;
  using output = warp_output<sum, Role::most_columns>;

  __device__ consumer(const wgmma_problem& problem, wgmma_storage& shared, output& last_tile, int warp)
      : problem_(problem),
        shared_(shared),
        last_tile_(last_tile),
        ring_(shared.ring),
        left_box_(warp / 4),
        at_{problem.stages} {}

  /// Leaves the tile's sums in the first `columns` of `sums`. The instruction spells out the width and the transposes,
  /// so each has a loop of its own.
  __device__ __forceinline__ void multiply(tile_sums& sums, int columns, bool is_last) {
    lag_ = is_last ? 0 : problem_.lag;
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
      const bool left = problem_.left().is_along_k, right = problem_.right().is_along_k;
      if (!left) return right ? accumulate<Columns, false, true>(sums) : accumulate<Columns, false, false>(sums);
      if (!right) return accumulate<Columns, true, false>(sums);
    } else if constexpr (is_ocp_f8(Left)) {
      if (!problem_.common.accumulates_fast) return accumulate_in_f32<Columns>(sums);
    }
    accumulate<Columns, true, true>(sums);
  }

  /// One batch is always in flight, so a stage is released a step after it was issued.
  ///
  /// The first steps send the last tile's sums, if those were kept. With a lag instead, the second warpgroup holds its
  /// last steps back until the first has issued all of its own. Each then stores its sums while the other multiplies.
  template <int Columns, bool IsLeftAlongK, bool IsRightAlongK>
  __device__ __forceinline__ void accumulate(tile_sums& sums) {
    // A path around the loop would make ptxas copy the sums, and then run one instruction at a time (its note C7515).
    const int steps = Role::steps(problem_);
    __builtin_assume(steps > 0);
    const int pause = left_box_ == 1 ? steps - lag_ : steps;
    unsigned previous = 0;
#pragma unroll 1
    for (int step = 0; step < steps; ++step, at_.advance()) {
      if (step == pause) alternation{1}.await();
      issue<Columns, IsLeftAlongK, IsRightAlongK>(sums, await_stage(), 0, step > 0);
      wait_for_previous_batch();
      if (step > 0) release(previous);
      previous = at_.stage;
      if constexpr (can_keep_sums(Left, Columns)) last_tile_.send_kept(step);
    }
    if (left_box_ == 0 && lag_ > 0) alternation{0}.pass();
    sums.wait_for_all();
    release(previous);
  }

  /// With 8-bit floats the instruction's own sums keep only about 14 bits. So it starts afresh at each step, and its
  /// result is added in f32. That takes a second accumulator, for which there is room at half the widest tile. While
  /// one warpgroup adds, the other multiplies. With the left operand in registers, an H100 was no faster.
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
  output& last_tile_;
  box_address ring_;
  int left_box_, lag_ = 0;
  ring_position at_;
};

template <class Role, data_type Left, data_type Right>
__device__ __forceinline__ void consume(const wgmma_problem& problem, wgmma_storage& shared, int warp) {
  const tile_schedule& schedule = problem.schedule;
  using warp_consumer = consumer<Role, Left, Right>;
  typename warp_consumer::output output(problem, shared, warp);
  warp_consumer ring(problem, shared, output, warp);
  for (int turn = blockIdx.y; turn < schedule.turns(); turn += schedule.clusters()) {
    block_tile tile = schedule.tile_of(turn, blockIdx.x);
    typename warp_consumer::tile_sums sums;
    const int next = turn + schedule.clusters();
    ring.multiply(sums, tile.columns, next >= schedule.turns());
    tile.row += warp * warp_rows;
    const bool may_keep = can_keep_sums(Left, Role::most_columns) && problem.keeps_sums && schedule.is_whole(next);
    if (Role::gather(problem, shared, sums, warp, tile)) output.store(sums, tile, may_keep);
  }
  output.drain();
}

/// f32 stands for tf32.
template <data_type Left, data_type Right, class Role = paired_block>
__global__ void __launch_bounds__(block_threads, 1) wgmma_product(const __grid_constant__ wgmma_problem problem) {
  extern __shared__ wgmma_storage aligned_storage[];
  wgmma_storage& shared = aligned_storage[0];

  // The shuffle shows the compiler that a warp agrees on this, which keeps descriptors in uniform registers.
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);

  // A warp sets up one barrier at a time, so each consumer takes a stage.
  static_assert(most_stages == consumer_warps);
  if (const int stage = warp - producer_warps; stage >= 0 && is_elected()) {
    shared.filled[stage].initialise(producer_warps);
    Role::initialise(shared, stage);
    mbarrier::publish();
  }
  __syncwarp();
  platform::cluster_arrive_relaxed();
  if (const int side = warp - producer_warps; side >= 0 && side <= output_side && is_elected()) {
    if (side != output_side || problem.mapped_columns > 0) prefetch(problem.maps[side]);
  }

  if (warp < producer_warps) {
    shrink_registers<40>();
    constexpr int step_depth = line_bytes * 8 / bits_of(Left);
    const bool has_windows = (bits_of(Left) == 16 || is_integer(Left)) && problem.has_windows;
    if (!is_elected()) return;  // Beside idle lanes, its waits would spin and not sleep.
    has_windows ? produce<Role, step_depth, true>(problem, shared, warp)
                : produce<Role, step_depth, false>(problem, shared, warp);
  } else {
    grow_registers<232>();
    await_start();
    consume<Role, Left, Right>(problem, shared, warp - producer_warps);
  }
}

}  // namespace gantry::detail::hopper
