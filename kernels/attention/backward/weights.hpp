// Turns a tile of scores into weights, whichever of its sides the queries are.
#pragma once

#include "kernels/attention/backward/problem.hpp"
#include "kernels/attention/online_softmax.hpp"

namespace gantry::detail {

/// What a tile needs. It is plain if the mask hides and adds nothing in it, and bounded if only the band or a length
/// does.
enum class tile_masking { plain, bounded, added };

/// Tells that for the queries and the keys from each `first` to its `last`. `span` is what the addends do there.
__device__ __forceinline__ tile_masking masking_of(const mask_bounds& bounds, const mask_span& span, int first_query,
                                                   int last_query, int first_key, int last_key) {
  if (first_key < span.plain_first || last_key >= span.plain_end) return tile_masking::added;
  const bool is_inside = first_key >= last_query + bounds.lower && last_key < bounds.end_for(first_query);
  return is_inside ? tile_masking::plain : tile_masking::bounded;
}

/// `own_of(row)` gives a lane's own rows, and `statistics_of(i)` those of value i's query. `head` is the queries'.
template <class Layout, bool OwnsKeys, int Size, class OwnOf, class StatisticsOf>
__device__ __forceinline__ void weigh_scores(float (&scores)[Size], const attention_gradient& problem,
                                             const gradient_tile_of<OwnsKeys>& tile, int head, int first_other,
                                             tile_masking masking, OwnOf own_of, StatisticsOf statistics_of) {
  if (masking == tile_masking::added) {
    constexpr int at_once = 16;
    const matrix_view& mask = problem.mask.addends;
    const std::int64_t start = start_of_row(mask, tile.batch, head, 0);
    const std::int64_t other_stride = OwnsKeys ? mask.row_stride : mask.column_stride;
    const int last_other = (OwnsKeys ? problem.queries : problem.keys) - 1;
    const auto starts = run_of<std::int64_t, Layout::rows>([&](int row) {
      return start + (OwnsKeys ? min(own_of(row), problem.keys - 1) * mask.column_stride
                               : min(own_of(row), problem.queries - 1) * mask.row_stride);
    });
#pragma unroll
    for (int first = 0; first < Size; first += at_once) {
      const auto addends = load_addends<at_once>(mask, [&](int i) {
        return starts[Layout::held_row(first + i)] +
               min(first_other + Layout::column_of(first + i), last_other) * other_stride;
      });
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        const query_statistics& of_query = statistics_of(first + i);
        scores[first + i] =
            (with_addend(scores[first + i] * problem.scale, addends[i]) - of_query.log_sum) - of_query.log_count;
      }
    }
  } else {
#pragma unroll
    for (int i = 0; i < Size; ++i) scores[i] = fmaf(scores[i], problem.scale, -statistics_of(i).log_sum);
  }

  if (masking != tile_masking::plain) {
    // The other rows that each own row meets, counted from this lane's first.
    const mask_bounds& bounds = tile.bounds;
    const int origin = first_other + Layout::column_of(0);
#pragma unroll
    for (int row = 0; row < Layout::rows; ++row) {
      const int own = own_of(row);
      const int first = (OwnsKeys ? own - bounds.upper : bounds.first_for(own)) - origin;
      const int end = (!OwnsKeys           ? bounds.end_for(own)
                       : own < bounds.keys ? min(own - bounds.lower + 1, bounds.queries)
                                           : 0) -
                      origin;
#pragma unroll
      for (int i = 0; i < Size / Layout::rows; ++i) {
        const int value = Layout::value_at(row, i), other = Layout::column_of(value) - Layout::column_of(0);
        scores[value] = other >= first && other < end ? scores[value] : no_score;
      }
    }
  }
#pragma unroll
  for (int i = 0; i < Size; ++i) scores[i] = fast_exp2(scores[i]);
}

/// Marks the run as spoiled if any of these sums is not finite.
template <int Size>
__device__ __forceinline__ void check_gradient(const attention_gradient& problem, const float (&sums)[Size]) {
  if (std::isnan(nan_unless_finite<Size>([&](int i) { return sums[i]; }))) [[unlikely]]
    atomicOr(problem.is_spoiled, 1);
}

}  // namespace gantry::detail
