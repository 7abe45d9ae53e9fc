// Which keys each query sees. Causal masks and sliding windows are both a band of diagonals.
#pragma once

#include <algorithm>

#include "kernels/gemm/problem.hpp"

namespace gantry::detail {

inline constexpr float no_score = -std::numeric_limits<float>::infinity();

/// Query q sees the keys from d + `lower` to d + `upper`, where d is its key on the diagonal.
struct diagonal_band {
  static constexpr int unbounded = 1 << 30;

  int lower = -unbounded, upper = unbounded;
  bool is_bottom_right = false;  ///< The diagonal ends at the last query and the last key. Otherwise d is q.

  [[nodiscard]] constexpr bool has_lower() const { return lower > -unbounded; }
  [[nodiscard]] constexpr bool has_upper() const { return upper < unbounded; }
};

/// The band within one batch, whose lengths have been read. Query q sees the keys from q + `lower` to q + `upper`.
struct mask_bounds {
  int queries, keys;
  int lower, upper;

  [[nodiscard]] constexpr int end_for(int query) const { return std::max(std::min(query + upper + 1, keys), 0); }
  [[nodiscard]] constexpr int first_for(int query) const {
    return std::min(std::max(query + lower, 0), end_for(query));
  }
  /// The end of all the keys that any of these queries sees.
  [[nodiscard]] constexpr int end_for(int first, int last) const {
    return first < queries ? end_for(std::min(last, queries - 1)) : 0;
  }
  [[nodiscard]] constexpr bool sees_any(int query) const {
    return query < queries && first_for(query) < end_for(query);
  }
};

/// What the addends do for some queries. They hide every key outside `first` up to `end`, and are all 0 from
/// `plain_first` up to `plain_end`.
struct alignas(16) mask_span {
  static constexpr int rows = 16;  ///< The queries that share a stored one.
  int first, end, plain_first, plain_end;

  static constexpr mask_span plain() { return {0, diagonal_band::unbounded, 0, diagonal_band::unbounded}; }
  static constexpr mask_span unknown() { return {0, diagonal_band::unbounded, 0, 0}; }

  [[nodiscard]] constexpr mask_span with(const mask_span& other) const {
    return {std::min(first, other.first), std::max(end, other.end), std::max(plain_first, other.plain_first),
            std::min(plain_end, other.plain_end)};
  }
};

/// The spans in the workspace. Each extent is 1 where the addends are broadcast.
struct mask_spans {
  mask_span* data = nullptr;
  int batches = 0, heads = 0, groups = 0;

  [[nodiscard]] constexpr std::int64_t count() const { return std::int64_t{batches} * heads * groups; }

  [[nodiscard]] __device__ mask_span of(int batch, int head, int query) const {
    const int own_head = std::min(batch, batches - 1) * heads + std::min(head, heads - 1);
    return data[own_head * groups + std::min(query / mask_span::rows, groups - 1)];
  }
};

struct attention_mask {
  diagonal_band band;
  matrix_view addends;                     ///< They are added to the scores, and -inf hides a key. So does a byte of 0.
  matrix_view query_lengths, key_lengths;  ///< Each has a row for each batch.

  mask_spans spans;
  bool has_pairs = false;  ///< The addends of each even key and the next lie together, aligned, in a word or less.

  /// Both numbers of queries must be multiples of a span's rows.
  [[nodiscard]] __device__ __forceinline__ mask_span span_of(int batch, int head, int first_query, int queries) const {
    if (spans.data == nullptr) return addends.exists() ? mask_span::unknown() : mask_span::plain();
    mask_span found = spans.of(batch, head, first_query);
#pragma unroll 1
    for (int later = mask_span::rows; later < queries && spans.groups > 1; later += mask_span::rows)
      found = found.with(spans.of(batch, head, first_query + later));
    return found;
  }

  [[nodiscard]] __device__ mask_bounds bounds_of(int batch, int queries, int keys) const {
    const auto length = [&](const matrix_view& lengths, int extent) {
      if (!lengths.exists()) return extent;
      return std::clamp(static_cast<const std::int32_t*>(lengths.data)[batch * lengths.row_stride], 0, extent);
    };
    const int own_queries = length(query_lengths, queries), own_keys = length(key_lengths, keys);
    const int diagonal = band.is_bottom_right ? own_keys - own_queries : 0;
    return {own_queries, own_keys, diagonal + band.lower, std::min(diagonal + band.upper, own_keys)};
  }
};

}  // namespace gantry::detail
