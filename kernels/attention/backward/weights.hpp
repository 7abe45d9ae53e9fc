// Turns a tile of scores into weights and their gradients, whichever of its sides the queries are.
//
// `own_of(row)` gives a lane's own rows, and `statistics_of(i)` those of value i's query.
#pragma once

#include "kernels/attention/backward/problem.hpp"
#include "kernels/attention/online_softmax.hpp"

namespace gantry::detail {

/// The other rows that a block meets in one step.
struct gradient_step {
  int head, first;  ///< The head is the queries'.
  bool is_inside;   ///< The band and the lengths hide nothing here.
};

/// Takes the logarithms of the weights, and hides those that are out of bounds.
template <class Layout, bool OwnsKeys, int Size, class OwnOf>
__device__ __forceinline__ void exponentiate(float (&scores)[Size], const gradient_tile_of<OwnsKeys>& tile,
                                             const gradient_step& step, OwnOf own_of) {
  if (!step.is_inside)
    hide_unseen<Layout>(scores, step.first, [&](int row) { return tile.met_by_all(own_of(row), own_of(row)); });
#pragma unroll
  for (int i = 0; i < Size; ++i) scores[i] = fast_exp2(scores[i]);
}

template <class Layout, bool OwnsKeys, int Size, class OwnOf>
__device__ __forceinline__ void add_addends(float (&scores)[Size], const attention_gradient& problem,
                                            const gradient_tile_of<OwnsKeys>& tile, const gradient_step& step,
                                            OwnOf own_of) {
  const matrix_view& mask = problem.mask.addends;
  const auto start_of = [&](int row) {
    return start_of_row(mask, tile.batch, step.head, 0) +
           (OwnsKeys ? min(own_of(row), problem.keys - 1) * mask.column_stride
                     : min(own_of(row), problem.queries - 1) * mask.row_stride);
  };
  add_addends<Layout>(scores, mask, start_of, OwnsKeys ? mask.row_stride : mask.column_stride, step.first,
                      OwnsKeys ? problem.queries : problem.keys);
}

/// Takes the products Q K^T and dO V^T, under any mask and variant. It leaves the weights that dropout has kept, and
/// dS. `add_mask()` adds any addends to the scaled scores.
template <class Layout, bool OwnsKeys, int Size, class OwnOf, class StatisticsOf, class AddMask>
__device__ __forceinline__ void differentiate_scores(float (&scores)[Size], float (&diffs)[Size],
                                                     const attention_gradient& problem,
                                                     const gradient_tile_of<OwnsKeys>& tile, const gradient_step& step,
                                                     OwnOf own_of, StatisticsOf statistics_of, AddMask add_mask) {
  static_assert(Size <= 32);
  const attention_variant& variant = problem.variant;
  const auto position_of = [&](int i, bool is_key) {
    return is_key == OwnsKeys ? own_of(Layout::held_row(i)) : step.first + Layout::column_of(i);
  };
  std::uint32_t dropped = 0;
  if (variant.drops()) {
#pragma unroll
    for (int i = 0; i < Size; ++i) {
      const bool is_kept = variant.keeps(statistics_of(i).drawn, position_of(i, true));
      diffs[i] = is_kept ? diffs[i] * variant.output_scale : 0;
      dropped |= is_kept ? 0 : 1u << i;
    }
  }
#pragma unroll
  for (int i = 0; i < Size; ++i) scores[i] *= problem.scale, diffs[i] -= statistics_of(i).delta;
  if (variant.soft_cap > 0) {
#pragma unroll
    for (int i = 0; i < Size; ++i) {
      const float saturation = variant.saturation(fmaf(scores[i], 0, scores[i]));
      scores[i] = variant.soft_cap * saturation;
      diffs[i] *= 1 - saturation * saturation;
    }
  }
  if (variant.slopes.exists()) {
    const float slope = variant.slope_of(tile.batch, step.head);
#pragma unroll
    for (int i = 0; i < Size; ++i)
      scores[i] -= variant.penalty(slope, tile.bounds, position_of(i, false), position_of(i, true));
  }
  add_mask();
#pragma unroll
  for (int i = 0; i < Size; ++i) scores[i] = statistics_of(i).exponent_of(scores[i]);
  exponentiate<Layout>(scores, tile, step, own_of);
#pragma unroll
  for (int i = 0; i < Size; ++i) diffs[i] *= scores[i];
  if (!variant.drops()) return;
#pragma unroll
  for (int i = 0; i < Size; ++i) scores[i] = (dropped >> i & 1) != 0 ? 0 : scores[i];
}

/// Marks the run as spoiled if any of these sums is not finite.
template <int Size>
__device__ __forceinline__ void check_gradient(const attention_gradient& problem, const float (&sums)[Size]) {
  if (std::isnan(nan_unless_finite<Size>([&](int i) { return sums[i]; }))) [[unlikely]]
    atomicOr(&problem.progress->is_spoiled, 1);
}

}  // namespace gantry::detail
