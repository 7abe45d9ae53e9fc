// A softmax over keys that come a tile at a time. A row's weights are relative to its largest score so far, so when
// that grows, what has been summed must shrink.
//
// A Layout says how lanes hold a tile of scores:
//   rows                      how many a lane has a part of;
//   held_row(i), column_of(i) where its value i lies;
//   value_at(row, i)          which is the row's value i;
//   across_row(value, merge)  merges over the lanes that share a row.
#pragma once

#include "kernels/core/long_sum.hpp"
#include "kernels/dnn/attention/exact_rows.hpp"

namespace gantry::detail {

/// What a weight is relative to. Where no key has counted yet, -inf less -inf would be NaN.
__device__ __forceinline__ float base_for(float top) { return top == no_score ? 0 : top; }

/// Ends a row. One with no weights, or no query, is zeros whatever its values held.
struct normaliser {
  bool is_empty, is_spoiled;
  float inverse;

  normaliser() = default;

  /// A total that is NaN spoils the row. So does 0 where no mask explains it: every score overflowed downwards.
  __device__ normaliser(float total, const attention& problem, const sight& seen, int position) : inverse(1 / total) {
    const bool sees_keys = seen.end_for(position, position) > 0;
    is_empty = total == 0 || !sees_keys;
    is_spoiled = sees_keys && (total == 0 ? !problem.mask.exists() : std::isnan(total));
  }

  __device__ float operator()(float sum) const { return is_empty ? 0 : sum * inverse; }
};

/// Applies the mask, the diagonal and the lengths. `place_of(row)` gives a lane's queries. Keys may lie before 0.
template <class Layout, int Size, class PlaceOf>
__device__ __forceinline__ void mask_scores(float (&scores)[Size], const attention& problem, const sight& seen,
                                            int first_key, PlaceOf place_of) {
  const auto key_of = [&](int i) { return first_key + Layout::column_of(i); };
  if (problem.scales_first) {
#pragma unroll
    for (int i = 0; i < Size; ++i) scores[i] *= problem.scale;
  }
  if (const matrix_view& mask = problem.mask; mask.exists()) {
    constexpr int at_once = Size < 16 ? Size : 16;
    const auto starts = run_of<std::int64_t, Layout::rows>([&](int row) {
      const query_place at = place_of(row);
      return start_of_row(mask, at.batch, at.head, min(at.position, problem.queries - 1));
    });
#pragma unroll
    for (int first = 0; first < Size; first += at_once) {
      const auto addends = load_working<at_once>(mask.data, mask.type, [&](int i) {
        const unsigned key = min(static_cast<unsigned>(key_of(first + i)), static_cast<unsigned>(problem.keys - 1));
        return starts[Layout::held_row(first + i)] + key * mask.column_stride;
      });
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        // Masks often hold the lowest finite float. It must stay finite, and below its neighbours.
        constexpr float lowest = std::numeric_limits<float>::lowest();
        const float sum = scores[first + i] + fmaxf(addends[i] * log2_e, fmaf(addends[i], 0.5f, lowest / 2));
        // An overflow must not pass for a hidden key, so it becomes NaN.
        scores[first + i] = addends[i] == no_score ? no_score : fmaf(sum, 0, sum);
      }
    }
  }
  const auto ends = run_of<unsigned, Layout::rows>([&](int row) { return seen.end_for(place_of(row).position); });
#pragma unroll
  for (int i = 0; i < Size; ++i)
    scores[i] = static_cast<unsigned>(key_of(i)) < ends[Layout::held_row(i)] ? scores[i] : no_score;
}

template <class Layout>
class running_softmax {
 public:
  using of_rows = std::array<float, Layout::rows>;

  __device__ explicit running_softmax(const attention& problem)
      : scale_(problem.scales_first ? 1 : problem.scale),
        tops_(run_of<float, Layout::rows>([](int) { return no_score; })) {}

  /// Turns scores into weights. Returns the factors for what was summed before.
  template <int Size>
  __device__ __forceinline__ of_rows fold(float (&scores)[Size]) {
    auto largest = run_of<float, Layout::rows>([](int) { return no_score; });
#pragma unroll
    for (int i = 0; i < Size; ++i) largest[Layout::held_row(i)] = fmaxf(largest[Layout::held_row(i)], scores[i]);

    of_rows bases, factors;
#pragma unroll
    for (int row = 0; row < Layout::rows; ++row) {
      const float own = Layout::across_row(largest[row], [](float a, float b) { return fmaxf(a, b); });
      const float top = fmaxf(tops_[row], own * scale_);
      bases[row] = base_for(top);
      factors[row] = fast_exp2(tops_[row] - bases[row]);
      tops_[row] = top;
      sums_[row] *= factors[row];
    }
#pragma unroll
    for (int i = 0; i < Size; ++i) {
      scores[i] = fast_exp2(fmaf(scores[i], scale_, -bases[Layout::held_row(i)]));
      sums_[Layout::held_row(i)] += scores[i];
    }
    return factors;
  }

  template <int Size>
  __device__ __forceinline__ static void shrink(float (&sums)[Size], const of_rows& factors) {
#pragma unroll
    for (int i = 0; i < Size; ++i) sums[i] *= factors[Layout::held_row(i)];
  }

  [[nodiscard]] __device__ float top(int row) const { return tops_[row]; }

  /// Of a row's weights, or NaN if its sums of values are not to be trusted. Every lane takes part.
  template <int Size>
  [[nodiscard]] __device__ __forceinline__ float total(int row, const float (&of_values)[Size]) const {
    const float probe =
        nan_unless_finite<Size / Layout::rows>([&](int i) { return of_values[Layout::value_at(row, i)]; });
    const float total = Layout::across_row(sums_[row] + probe, [](float a, float b) { return a + b; });

    // One multiply-add scales a score and takes the top off it. The top has been rounded and the product has not, so a
    // large top leaves its own key with a weight that is not 1 even in 16 bits.
    const bool is_too_large = scale_ != 1 && fabsf(base_for(tops_[row])) >= 0x1p13f;
    return is_too_large ? std::numeric_limits<float>::quiet_NaN() : total;
  }

 private:
  float scale_;
  of_rows tops_, sums_{};  ///< The sums are this lane's alone.
};

/// The queries that share a head of keys, as rows of one matrix: position by position, and head by head within each.
struct grouped_rows {
  int batch, key_head, first;

  /// Tiles of `height` rows are numbered from the last, which under a causal mask have the most to do.
  __device__ grouped_rows(const attention& problem, int tile, int height) {
    const int tiles = tiles_of(problem, height), key_heads = problem.heads / problem.group;
    batch = tile / tiles / key_heads;
    key_head = tile / tiles % key_heads;
    first = (tiles - 1 - tile % tiles) * height;
  }

  /// For one head of keys, and for all.
  static constexpr int tiles_of(const attention& problem, int height) {
    return (problem.queries * problem.group + height - 1) / height;
  }
  static constexpr int all_tiles(const attention& problem, int height) {
    return problem.batches * (problem.heads / problem.group) * tiles_of(problem, height);
  }

  [[nodiscard]] __device__ query_place place_of(const attention& problem, int row) const {
    return {batch, key_head * problem.group + (first + row) % problem.group, (first + row) / problem.group};
  }
};

}  // namespace gantry::detail
