// The main loop on wgmma, as one consumer warp runs it.
#pragma once

#include "kernels/gemm/loaders/turning.hpp"

namespace gantry::detail::sm90 {

/// The operands have the type `Usual` or `Other`, and differ only if those have 8 bits. During a tile's first steps,
/// the loop calls `last_tile.send_kept(step)`, so that the epilogue's stores overlap it.
template <data_type Usual, data_type Other, int MostColumns, int MulticastBlocks, class Epilogue>
class wgmma_loop {
 public:
  using tile_sums = typename Epilogue::tile_sums;

  __device__ wgmma_loop(const wgmma_problem& problem, wgmma_storage& shared, Epilogue& last_tile, int warp)
      : problem_(problem),
        shared_(shared),
        last_tile_(last_tile),
        ring_(shared.ring),
        left_box_(warp / 4),
        at_{problem.stages} {}

  /// Leaves the tile's sums in the first `columns` of `sums`. The instruction spells out the types, the width and
  /// the transposes, so each has a loop of its own.
  template <class Scales>
  __device__ __forceinline__ void multiply(tile_sums& sums, int columns, int steps, bool is_last,
                                           const Scales& scales) {
    steps_ = steps;
    lag_ = is_last ? 0 : problem_.lag;
    if constexpr (Usual != Other) {
      const bool is_left_usual = problem_.left().type == Usual;
      if constexpr (bits_of(Usual) == 8) {
        if (problem_.left().type != problem_.right().type)
          return is_left_usual ? multiply_as<Usual, Other>(sums, columns, scales)
                               : multiply_as<Other, Usual>(sums, columns, scales);
      }
      if (!is_left_usual) return multiply_as<Other, Other>(sums, columns, scales);
    }
    multiply_as<Usual, Usual>(sums, columns, scales);
  }

  /// Lets a tile's stages go by, for a warpgroup that has no rows in it. There must be no lag.
  __device__ __forceinline__ void skip(int steps) {
#pragma unroll 1
    for (int step = 0; step < steps; ++step, at_.advance()) {
      shared_.pipeline.wait(at_);
      release(at_.stage);
      if constexpr (Epilogue::may_keep_sums(MostColumns)) last_tile_.send_kept(step);
    }
  }

 private:
  template <data_type Left, data_type Right, class Scales>
  __device__ __forceinline__ void multiply_as(tile_sums& sums, int columns, const Scales& scales) {
    if constexpr (MostColumns > 128) {
      if constexpr (std::is_empty_v<Scales>) {
        if (columns > 192) return multiply_as<Left, Right, 256>(sums, scales);
      }
      if constexpr (Epilogue::takes_odd_tile) {
        if (columns == odd_tile_columns) return multiply_as<Left, Right, odd_tile_columns>(sums, scales);
      }
      if (columns > 128) return multiply_as<Left, Right, 192>(sums, scales);
    }
    columns > 64 ? multiply_as<Left, Right, 128>(sums, scales) : multiply_as<Left, Right, 64>(sums, scales);
  }

  template <data_type Left, data_type Right, int Columns, class Scales>
  __device__ __forceinline__ void multiply_as(tile_sums& sums, const Scales& scales) {
    if constexpr (!std::is_empty_v<Scales>) return accumulate_in_f32<Left, Right, Columns>(sums, scales);
    if constexpr (bits_of(Left) == 16) {
      const bool left = problem_.left().is_along_k, right = problem_.right().is_along_k;
      if (!left)
        return right ? accumulate<Left, Right, Columns, false, true>(sums)
                     : accumulate<Left, Right, Columns, false, false>(sums);
      if (!right) return accumulate<Left, Right, Columns, true, false>(sums);
    } else if constexpr (Left == data_type::f32) {
      if (!problem_.left().is_along_k) return accumulate_turned<Columns>(sums);
    } else if constexpr (is_ocp_f8(Left)) {
      if (!problem_.common.accumulates_fast) return accumulate_in_f32<Left, Right, Columns>(sums, scales);
    }
    accumulate<Left, Right, Columns, true, true>(sums);
  }

  /// One group of wgmmas is always in flight, so a stage is released one step after its group was issued.
  ///
  /// The first steps store the previous tile's sums, if those were kept. If there is a lag instead, the second
  /// warpgroup holds back its last steps until the first has issued all of its own. In that ping-pong, each stores its
  /// sums while the other multiplies.
  template <data_type Left, data_type Right, int Columns, bool IsLeftAlongK, bool IsRightAlongK>
  __device__ __forceinline__ void accumulate(tile_sums& sums) {
    // A path around the loop would make ptxas copy the sums, and then run one instruction at a time (its note C7515).
    const int steps = steps_;
    __builtin_assume(steps > 0);
    const int pause = left_box_ == 1 ? steps - lag_ : steps;
    unsigned previous = 0;
#pragma unroll 1
    for (int step = 0; step < steps; ++step, at_.advance()) {
      if (step == pause) ping_pong{1}.await();
      issue<Left, Right, Columns, IsLeftAlongK, IsRightAlongK>(sums, await_stage(), 0, step > 0);
      wgmma_wait<1>();
      if (step > 0) release(previous);
      previous = at_.stage;
      if constexpr (Epilogue::may_keep_sums(Columns)) last_tile_.send_kept(step);
    }
    if (left_box_ == 0 && lag_ > 0) ping_pong{0}.pass();
    sums.wait_for_all();
    release(previous);
  }

  /// The left operand lies across K, and passes through registers. While one warpgroup loads, the other multiplies. If
  /// the right one lies so too, each of its stages is turned while the one before is multiplied.
  ///
  /// The next step's rows cannot be loaded that early, since ptxas gives them the registers that wgmma is still
  /// reading.
  template <int Columns>
  __device__ __forceinline__ void accumulate_turned(tile_sums& sums) {
    const int steps = steps_;
    __builtin_assume(steps > 0);
    const auto boxes = [&] { return shared_.ring + at_.stage * problem_.stage_boxes; };
    const auto turn_right = [&]() GANTRY_INLINE_LAMBDA {
      if (problem_.right().is_along_k) return;
      shared_.pipeline.wait(at_);
      turn_in_place<Columns / box_rows>(boxes() + consumers);
    };
    turn_right();
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      const unsigned stage = at_.stage;
      const box_address right = await_stage() + consumers;
      turned_rows left;
      load_turned(left, boxes()[left_box_]);
      pin(left);
      wgmma_fence();
#pragma unroll
      for (int slice = 0; slice < slices_per_box; ++slice) {
        sums.template multiply_add_held<data_type::f32, true, Columns>(left + 4 * slice, right.describe<true>(slice),
                                                                       step > 0 || slice > 0);
      }
      wgmma_commit();
      at_.advance();
      if (step + 1 < steps) turn_right();
      sums.wait_for_all();
      release(stage);
    }
  }

  /// With 8-bit floats the instruction's own sums keep only about 14 bits. So it starts afresh at each step, and its
  /// result is added in f32, times any block scales. That takes a second accumulator, for which there is room at half
  /// the widest tile. While one warpgroup adds, the other multiplies. With the left operand in registers, an H100 was
  /// no faster.
  template <data_type Left, data_type Right, int Columns, class Scales>
  __device__ __forceinline__ void accumulate_in_f32(tile_sums& sums, Scales scales) {
    constexpr int part_columns = Columns == 256 ? 128 : Columns, parts = Columns / part_columns;
    accumulator<float, part_columns> part;
#pragma unroll
    for (int i = 0; i < Columns / 2; ++i) sums.values[i] = 0;
#pragma unroll 1
    for (int step = 0; step < steps_; ++step, at_.advance()) {
      const box_address stage = await_stage();
      decltype(scales.template at<Columns>(step)) factors;
#pragma unroll
      for (int p = 0; p < parts; ++p) {
        issue<Left, Right, part_columns, true, true>(part, stage, p * part_columns, false);
        if (p == 0) factors = scales.template at<Columns>(step);
        part.wait_for_all();
        if (p == parts - 1) release(at_.stage);
#pragma unroll
        for (int i = 0; i < part.size; ++i)
          sums.values[p * part.size + i] += factors[p * part.size + i] * part.values[i];
      }
    }
#pragma unroll
    for (int i = Columns / 2; i < sums.size; ++i) sums.values[i] = 0;  // This shows that the loop may use them.
  }

  template <data_type Left, data_type Right, int Columns, bool IsLeftAlongK, bool IsRightAlongK, class Sums>
  __device__ __forceinline__ void issue(Sums& sums, box_address stage, int first_column, bool keeps) const {
    wgmma_fence();
#pragma unroll
    for (int slice = 0; slice < slices_per_box; ++slice) {
      sums.template multiply_add<Columns, Left, Right, IsLeftAlongK, IsRightAlongK>(
          (stage + left_box_).describe<IsLeftAlongK>(slice),
          (stage + (consumers + first_column / box_rows)).describe<IsRightAlongK>(slice), keeps || slice > 0);
    }
    wgmma_commit();
  }

  __device__ __forceinline__ box_address await_stage() const {
    shared_.pipeline.wait(at_);
    return ring_ + at_.stage * problem_.stage_boxes;
  }

  __device__ __forceinline__ void release(unsigned stage) const { shared_.pipeline.release<MulticastBlocks>(stage); }

  const wgmma_problem& problem_;
  wgmma_storage& shared_;
  Epilogue& last_tile_;
  box_address ring_;
  int left_box_, steps_ = 0, lag_ = 0;
  pipeline_state at_;
};

}  // namespace gantry::detail::sm90
