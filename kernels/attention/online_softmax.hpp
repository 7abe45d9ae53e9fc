// The online softmax, over keys that come one tile at a time. A row's weights are relative to its maximum so far. When
// that maximum grows, the sums so far are scaled down.
//
// A Layout says how the lanes hold a tile of scores:
//   rows                       the rows of which a lane holds a part;
//   held_row(i), column_of(i)  where the lane's value i lies;
//   value_at(row, i)           which of the lane's values is the i-th in that row;
//   together, spacing          a lane has that many neighbouring columns in each `spacing`;
//   across_row(value, merge)   merges over the lanes that share a row.
#pragma once

#include "kernels/attention/exact_rows.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/core/run_place.hpp"

namespace gantry::detail {

/// Divides a row by the sum of its weights. A row with no weights, or with no query, becomes zeros whatever its values
/// held.
struct normaliser {
  bool is_empty, is_spoiled;
  float inverse, logarithm;  ///< The logarithm is that of the denominator, in powers of 2.

  normaliser() = default;

  /// A total that is NaN spoils the row. So does a total of 0 that no mask explains, because then every score
  /// overflowed downwards. `base` is what was subtracted from the scores.
  __device__ normaliser(float total, float base, const attention& problem, const mask_bounds& bounds,
                        const query_place& at)
      : inverse(problem.variant.output_scale / total) {
    const bool sees_keys = bounds.sees_any(at.position);
    is_empty = total == 0 || !sees_keys;
    is_spoiled = sees_keys && (total == 0 ? !problem.mask.addends.exists() : std::isnan(total));
    logarithm = is_empty ? no_score : base + __log2f(total);
    if (!problem.variant.sinks.exists()) return;
    const float sink = problem.variant.sink_of(at.head), larger = fmaxf(logarithm, sink);
    const float own = fast_exp2(logarithm - base_for(larger)), both = own + fast_exp2(sink - base_for(larger));
    inverse *= own / both;
    logarithm = larger + __log2f(both);
  }

  __device__ float operator()(float sum) const { return is_empty ? 0 : sum * inverse; }

  __device__ __forceinline__ void store_log_sum_exp(const attention& problem, const query_place& at) const {
    // The second term undoes what with_addend does to the lowest addends.
    const float natural = fminf(logarithm * (1 / log2_e), fmaf(logarithm, 2, std::numeric_limits<float>::max()));
    detail::store_log_sum_exp(problem, at, natural);
  }
};

/// The score is scaled, and both it and the result count in powers of 2.
__device__ __forceinline__ float with_addend(float score, float addend) {
  // Masks often hold the lowest finite float. It must stay finite, and below its neighbours.
  constexpr float lowest = std::numeric_limits<float>::lowest();
  const float sum = score + fmaxf(addend * log2_e, fmaf(addend, 0.5f, lowest / 2));
  // An overflow must not pass for a hidden key, so it becomes NaN.
  return addend == no_score ? no_score : fmaf(sum, 0, sum);
}

/// Turns each score that overflows, once it is scaled, into NaN.
template <int Size>
__device__ __forceinline__ void spoil_overflows(float (&scores)[Size], float scale = 1) {
#pragma unroll
  for (float& score : scores) score = fmaf(score * scale, 0, score);
}

/// Adds the addends that lie from `start_of(row)` on, `stride` apart, to a tile whose first column is number `first` of
/// `count`. It may be negative. A lane's columns make a few evenly spaced runs, which are all under way at once.
template <class Layout, int Size, class StartOf>
__device__ __forceinline__ void add_addends(float (&scores)[Size], const matrix_view& mask, StartOf start_of,
                                            std::int64_t stride, int first, int count) {
  constexpr int runs = Layout::rows * Layout::together, length = Size / runs;
  static_assert(length <= run_size);
  const auto value_of = [](int run, int e) {
    return Layout::value_at(run / Layout::together, e * Layout::together + run % Layout::together);
  };
  const auto loaded = run_of<loaded_run, runs>([&](int run) {
    const int own = first + Layout::column_of(value_of(run, 0));
    const auto before = [&](int limit) {
      return (1u << min((max(limit - own, 0) + Layout::spacing - 1u) / Layout::spacing, unsigned{length})) - 1;
    };
    return run_place<true>(mask.data, mask.type, start_of(run / Layout::together) + own * stride,
                           Layout::spacing * stride, before(count) & ~before(0))
        .gather();
  });
#pragma unroll
  for (int run = 0; run < runs; ++run) {
    const run_values addends =
        mask.type.has_bits(8) ? addends_of_truths(loaded[run]) : values_of_gathered(mask.type, loaded[run]);
#pragma unroll
    for (int e = 0; e < length; ++e) scores[value_of(run, e)] = with_addend(scores[value_of(run, e)], addends[e]);
  }
}

/// Hides the columns outside `seen_by(row)`, in a tile whose first column is number `first`. It may be negative. A lane
/// has at most 32 scores of a row, so one word says which are seen. That takes a fifth of the instructions of
/// comparing.
template <class Layout, int Size, class SeenBy>
__device__ __forceinline__ void hide_unseen(float (&scores)[Size], int first, SeenBy seen_by) {
  constexpr unsigned together = Layout::together, spacing = Layout::spacing;
  static_assert(Size / Layout::rows <= 32);
  const auto bits_before = [&](int end) {
    const unsigned columns = max(end - first - Layout::column_of(0), 0);
    const unsigned own = columns / spacing * together + min(columns % spacing, together);
    return own < 32 ? (1u << own) - 1 : ~0u;
  };
#pragma unroll
  for (int row = 0; row < Layout::rows; ++row) {
    const key_range range = seen_by(row);
    const std::uint32_t seen = bits_before(range.end) & ~bits_before(range.first);
#pragma unroll
    for (int i = 0; i < Size / Layout::rows; ++i) {
      float& score = scores[Layout::value_at(row, i)];
      score = (seen & 1u << i) != 0 ? score : no_score;
    }
  }
}

// These take scores that are scaled if there are addends. `place_of(row)` gives a lane's queries, and `first_key` may
// be negative.

template <class Layout, int Size, class PlaceOf>
__device__ __forceinline__ void add_addends(float (&scores)[Size], const attention& problem, int first_key,
                                            PlaceOf place_of) {
  const matrix_view& mask = problem.mask.addends;
  const auto start_of = [&](int row) {
    const query_place at = place_of(row);
    return start_of_row(mask, at.batch, at.head, min(at.position, problem.queries - 1));
  };
  add_addends<Layout>(scores, mask, start_of, mask.column_stride, first_key, problem.keys);
}

/// Applies the band and the lengths.
template <class Layout, int Size, class PlaceOf>
__device__ __forceinline__ void apply_bounds(float (&scores)[Size], const mask_bounds& bounds, int first_key,
                                             PlaceOf place_of) {
  hide_unseen<Layout>(scores, first_key, [&](int row) {
    const int query = place_of(row).position;
    return key_range{bounds.first_for(query), bounds.end_for(query)};
  });
}

/// Scales the scores, and applies any soft cap and ALiBi.
template <class Layout, bool MayVary = true, int Size, class PlaceOf>
__device__ __forceinline__ void scale_scores(float (&scores)[Size], const attention& problem, const mask_bounds& bounds,
                                             int first_key, PlaceOf place_of) {
#pragma unroll
  for (int i = 0; i < Size; ++i) scores[i] *= problem.scale;
  if constexpr (MayVary) {
    const attention_variant& variant = problem.variant;
    if (variant.soft_cap > 0) {
#pragma unroll
      for (int i = 0; i < Size; ++i) scores[i] = variant.soft_cap * variant.saturation(fmaf(scores[i], 0, scores[i]));
    }
    if (!variant.slopes.exists()) return;
#pragma unroll
    for (int row = 0; row < Layout::rows; ++row) {
      const query_place at = place_of(row);
      const float slope = variant.slope_of(at.batch, at.head);
#pragma unroll
      for (int i = 0; i < Size / Layout::rows; ++i) {
        const int value = Layout::value_at(row, i);
        scores[value] -= variant.penalty(slope, bounds, at.position, first_key + Layout::column_of(value));
      }
    }
  }
}

/// This is for a tile that is not within plain_keys(), with its scores as they were summed.
template <class Layout, bool MayVary = true, int Size, class PlaceOf>
__device__ __forceinline__ void mask_scores(float (&scores)[Size], const attention& problem, const mask_bounds& bounds,
                                            int first_key, PlaceOf place_of) {
  if (problem.scales_first) scale_scores<Layout, MayVary>(scores, problem, bounds, first_key, place_of);
  if (problem.mask.addends.exists()) add_addends<Layout>(scores, problem, first_key, place_of);
  apply_bounds<Layout>(scores, bounds, first_key, place_of);
}

template <class Layout, class PlaceOf>
__device__ __forceinline__ auto draws_for(const attention& problem, PlaceOf place_of) {
  return run_of<std::uint32_t, Layout::rows>([&](int row) { return problem.variant.draw_for(place_of(row)); });
}

/// The weights must have been added to their rows' sums already.
template <class Layout, int Size>
__device__ __forceinline__ void drop_weights(float (&weights)[Size], const attention& problem, int first_key,
                                             const std::array<std::uint32_t, Layout::rows>& drawn) {
#pragma unroll
  for (int i = 0; i < Size; ++i)
    weights[i] = problem.variant.keeps(drawn[Layout::held_row(i)], first_key + Layout::column_of(i)) ? weights[i] : 0;
}

template <class Layout>
class online_softmax {
 public:
  using of_rows = std::array<float, Layout::rows>;

  /// The scale is what the scores still have to be multiplied by.
  __device__ explicit online_softmax(float scale)
      : scale_(scale), row_max_(run_of<float, Layout::rows>([](int) { return no_score; })) {}
  __device__ explicit online_softmax(const attention& problem)
      : online_softmax(problem.scales_first ? 1 : problem.scale) {}

  /// Turns scores into weights. Returns the factors by which the earlier sums must be scaled.
  template <int Size>
  __device__ __forceinline__ of_rows fold(float (&scores)[Size]) {
    auto largest = run_of<float, Layout::rows>([](int) { return no_score; });
#pragma unroll
    for (int i = 0; i < Size; ++i) largest[Layout::held_row(i)] = fmaxf(largest[Layout::held_row(i)], scores[i]);

    of_rows bases, factors;
#pragma unroll
    for (int row = 0; row < Layout::rows; ++row) {
      const float own = Layout::across_row(largest[row], [](float a, float b) { return fmaxf(a, b); });
      const float row_maximum = fmaxf(row_max_[row], own * scale_);
      bases[row] = base_for(row_maximum);
      factors[row] = fast_exp2(row_max_[row] - bases[row]);
      row_max_[row] = row_maximum;
      row_sum_[row] *= factors[row];
    }
#pragma unroll
    for (int i = 0; i < Size; ++i) {
      scores[i] = fast_exp2(fmaf(scores[i], scale_, -bases[Layout::held_row(i)]));
      row_sum_[Layout::held_row(i)] += scores[i];
    }
    return factors;
  }

  template <int Size>
  __device__ __forceinline__ static void shrink(float (&sums)[Size], const of_rows& factors) {
#pragma unroll
    for (int i = 0; i < Size; ++i) sums[i] *= factors[Layout::held_row(i)];
  }

  struct row_states {
    of_rows maxima, sums;
  };
  [[nodiscard]] __device__ row_states states() const { return {row_max_, row_sum_}; }

  /// Takes in what the same lane of another warp has found for other keys. `other_sum(i)` gives its sums of values.
  template <int Size, class OtherSum>
  __device__ __forceinline__ void merge(float (&sums)[Size], const row_states& other, OtherSum other_sum) {
    of_rows kept, added;
#pragma unroll
    for (int row = 0; row < Layout::rows; ++row) {
      const float larger = fmaxf(row_max_[row], other.maxima[row]);
      kept[row] = fast_exp2(row_max_[row] - base_for(larger));
      added[row] = fast_exp2(other.maxima[row] - base_for(larger));
      row_max_[row] = larger;
      row_sum_[row] = kept[row] * row_sum_[row] + added[row] * other.sums[row];
    }
#pragma unroll
    for (int i = 0; i < Size; ++i)
      sums[i] = kept[Layout::held_row(i)] * sums[i] + added[Layout::held_row(i)] * other_sum(i);
  }

  /// Has all its rows computed again.
  __device__ void spoil() {
    row_sum_ = run_of<float, Layout::rows>([](int) { return std::numeric_limits<float>::quiet_NaN(); });
  }

  [[nodiscard]] __device__ float row_maximum(int row) const { return row_max_[row]; }

  /// Returns the sum of a row's weights, or NaN if its output cannot be trusted. Every lane must call it.
  template <int Size>
  [[nodiscard]] __device__ __forceinline__ float total(int row, const float (&of_values)[Size]) const {
    const float probe =
        nan_unless_finite<Size / Layout::rows>([&](int i) { return of_values[Layout::value_at(row, i)]; });
    const float total = Layout::across_row(row_sum_[row] + probe, [](float a, float b) { return a + b; });

    // One multiply-add scales a score and subtracts the row maximum. The maximum has been rounded and the product has
    // not. So under a large maximum, its own key gets a weight that is not 1, even in 16 bits.
    const bool is_too_large = scale_ != 1 && fabsf(base_for(row_max_[row])) >= 0x1p13f;
    return is_too_large ? std::numeric_limits<float>::quiet_NaN() : total;
  }

 private:
  float scale_;
  of_rows row_max_, row_sum_{};  ///< The sums cover only this lane's columns.
};

/// The queries that share a key-value head, seen as the rows of one matrix. They go position by position, and within a
/// position head by head.
struct grouped_rows {
  int batch, key_head, first;

  constexpr grouped_rows(int its_batch, int its_head, int first_row)
      : batch(its_batch), key_head(its_head), first(first_row) {}

  /// Tiles of `height` rows are numbered from the last, because under a causal mask the last have the most work.
  __device__ grouped_rows(const attention& problem, int tile, int height) {
    const int tiles = tiles_of(problem, height), own = tiles - 1 - tile % tiles;
    batch = tile / tiles / problem.key_heads();
    key_head = tile / tiles % problem.key_heads();
    first = own * height;
    if (!problem.is_packed()) return;
    const sequence_tile found = problem.mask.query_offsets.tile_in(own, height, problem.kv.group);
    batch = found.sequence, first = found.first_row;
  }

  /// These count the tiles of one key-value head, and those of all heads.
  static constexpr int tiles_of(const attention& problem, int height) {
    return problem.is_packed() ? problem.mask.query_offsets.slots(height, problem.kv.group)
                               : (problem.queries * problem.kv.group + height - 1) / height;
  }
  static constexpr int all_tiles(const attention& problem, int height) {
    return problem.batches * problem.key_heads() * tiles_of(problem, height);
  }

  /// Returns how many rows it writes.
  [[nodiscard]] __device__ int count(const attention& problem, const mask_bounds& bounds, int height) const {
    return std::clamp(bounds.stored_queries * problem.kv.group - first, 0, height);
  }

  [[nodiscard]] __device__ key_range keys_seen(const attention& problem, const mask_bounds& bounds, int height) const {
    return bounds.seen_by(place_of(problem, 0).position, place_of(problem, height - 1).position);
  }

  [[nodiscard]] __device__ query_place place_of(const attention& problem, int row) const {
    return {batch, key_head * problem.kv.group + (first + row) % problem.kv.group, (first + row) / problem.kv.group};
  }
};

}  // namespace gantry::detail
