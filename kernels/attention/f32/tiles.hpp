// The kernels that take any types and strides compute in f32, and leave their two kinds of product to a Tiles type.
// That is a Layout, as online_softmax.hpp describes, with these members besides:
//
//   side, step           a block owns `side` rows, and meets `step` others at a time;
//   most_columns         the columns that `sums` can hold. Wider outputs take several passes;
//   hold(slot, rows)     makes the own rows of one or two tensors ready to be multiplied;
//   meet(first, second)  does that for a step's rows of two tensors. The whole block calls it;
//   multiply             sets the scores to the products of own rows with others;
//   accumulate           adds the other rows, times their weights, to the sums;
//   store                stores `output_of(sum)` for one of the thread's rows.
#pragma once

#include "kernels/arch/common/matrix_cores.hpp"
#include "kernels/attention/f32/fma_tiles.hpp"
#include "kernels/attention/f32/tf32_tiles.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

/// Row i starts at `start_of(i)`. Those from `count` on are zeros.
template <class StartOf>
struct tensor_rows {
  const matrix_view& view;
  int columns, count;
  StartOf start_of;
};

/// Returns `make(tiles)` for the fastest that hold `Columns` or more, and the own rows of `slots` tensors.
template <int Columns, int Tf32Step = 32, class Make>
auto with_f32_tiles(planner& plan, const attention& shape, int slots, Make make) {
  const arch_traits arch = plan.arch();
  return with_matrix_cores(arch, [&]<class Core>(Core, auto /*f64_core*/) {
    if constexpr (Core::has_tf32) {
      const tf32_tiles<Core, Columns, Tf32Step> tiles(shape);
      if (arch.has_mma(data_type::f32) && tiles.shared_bytes(slots) <= capabilities().max_shared_bytes) {
        plan.notes.uses_tensor_cores = true;
        return make(tiles);
      }
    }
    // Beside tf32, these are seldom needed, so one width is enough.
    return make(fma_tiles<(Core::has_tf32 || Columns > 128 ? 128 : Columns)>(shape));
  });
}

/// Returns into how many parts, up to `most`, to split the rows that each tile meets, so that the tiles fill the
/// device.
inline std::int64_t f32_splits(int resident_blocks, std::int64_t tiles, int others, std::int64_t most) {
  constexpr std::int64_t shortest_split = 128;
  const std::int64_t filling = resident_blocks * capabilities().multiprocessors / std::max<std::int64_t>(tiles, 1);
  return std::max<std::int64_t>(std::min({filling, others / shortest_split, most}), 1);
}

}  // namespace gantry::detail
