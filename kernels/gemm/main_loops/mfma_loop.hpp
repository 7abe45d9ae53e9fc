// CDNA's own main loop. Eight waves lie two down and four across a square tile, and take turns on the matrix cores.
//
// A step has three turns. Between them a wave loads, while its partner multiplies:
//
//   start the next step's loads, read slab 0 | multiply | read slab 1 | multiply half | land the loads | multiply half
//
// A large tile's step fills the 64 KiB of gfx942, so the next one waits in registers. It lands once the late waves have
// read slab 1, and before the early ones read again. gfx950 has room for a second stage, and loads straight into that.
#pragma once

#include "kernels/arch/cdna/tile_copy.hpp"
#include "kernels/gemm/main_loops/mma_accumulator.hpp"
#include "kernels/gemm/schedulers/split_k.hpp"

namespace gantry::detail::cdna {

template <int Size, class Sum>
class mfma_loop {
 public:
  static constexpr int down = Size / 2 / 16, across = Size / 4 / 16;

  /// The sums leave through LDS, this many rows at a time.
  static constexpr int band_rows = 64;

  template <data_type Left, data_type Right, class LeftSource, class RightSource>
  __device__ __forceinline__ void run(mma_inputs<Left, Right> /*constants*/, const LeftSource& left,
                                      const RightSource& right, step_range steps) {
    tile_copy<Size / rows_per_pass, can_load_to_lds> left_copy, right_copy;
    const auto start_loads = [&](int step) GANTRY_INLINE_LAMBDA {
      left_copy.start(left_tile(step), left.buffer, left.offsets(step));
      right_copy.start(right_tile(step), right.buffer, right.offsets(step));
    };
    const auto land_loads = [&](int step) GANTRY_INLINE_LAMBDA {
      left_copy.land(left_tile(step));
      right_copy.land(right_tile(step));
    };

    std::array<mfma_core::slab, down> rows;
    std::array<mfma_core::slab, across> columns;
    const auto read = [&](int step, int slab) GANTRY_INLINE_LAMBDA {
      columns = load_slabs<across>(right_tile(step), first_column(), slab);
      rows = load_slabs<down>(left_tile(step), first_row(), slab);
    };
    const auto multiply = [&](int first, int end) GANTRY_INLINE_LAMBDA {
      wave_turns::take([&]() GANTRY_INLINE_LAMBDA {
#pragma unroll
        for (int i = first; i < end; ++i) {
#pragma unroll
          for (int j = 0; j < across; ++j) mfma_core::multiply_add<Left, Right>(sums_[i][j], rows[i], columns[j]);
        }
      });
    };

    start_loads(steps.first);
    land_loads(steps.first);
    wave_turns::begin();
#pragma unroll 1
    for (int step = steps.first; step < steps.end; ++step) {
      start_loads(step + 1);  // Past the end of K, these are zeros.
      read(step, 0);
      multiply(0, down);
      read(step, 1);
      multiply(0, down / 2);
      land_loads(step + 1);
      multiply(down / 2, down);
    }
    wave_turns::end();
  }

  /// Stores this wave's sums in that band of the tile, if it has any there.
  template <class Epilogue>
  __device__ __forceinline__ void deposit(Epilogue& to, int first_of_band) const {
#pragma unroll
    for (int i = 0; i < down; ++i) {
      if (first_row() + 16 * i / band_rows * band_rows != first_of_band) continue;
#pragma unroll
      for (int j = 0; j < across; ++j) {
#pragma unroll
        for (int s = 0; s < 4; ++s) {
          const sum_position at = mfma_core::position_of(s);
          to.store(0, 16 * i % band_rows + at.row, first_column() + 16 * j + at.column, sums_[i][j][s]);
        }
      }
    }
  }

 private:
  __device__ static int first_row() { return wave() / 4 * 16 * down; }
  __device__ static int first_column() { return wave() % 4 * 16 * across; }

  __device__ static pack* left_tile(int step) {
    return shared_memory<pack>() + (can_load_to_lds ? step & 1 : 0) * 2 * Size * row_packs;
  }
  __device__ static pack* right_tile(int step) { return left_tile(step) + Size * row_packs; }

  mfma_core::sums<Sum> sums_[down][across] = {};
};

}  // namespace gantry::detail::cdna
