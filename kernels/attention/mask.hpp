// Which keys each query sees. Causal masks and sliding windows are both a band of diagonals.
#pragma once

#include <algorithm>

#include "kernels/core/sequences.hpp"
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

struct query_place {
  int batch, head, position;  ///< The position may be past the end.
};

struct key_range {
  int first, end;

  [[nodiscard]] constexpr bool holds(int first_key, int count) const {
    return first_key >= first && first_key + count <= end;
  }
  /// Returns one of `shares` equal ones, which are whole multiples of `step`. The last may be short or empty.
  [[nodiscard]] constexpr key_range share(int number, int shares, int step) const {
    const int length = (end - first + step * shares - 1) / (step * shares) * step;
    return {first + length * number, std::min(first + length * (number + 1), end)};
  }
};

/// The band within one batch, whose lengths have been read. Query q sees the keys from q + `lower` to q + `upper`.
struct mask_bounds {
  int first_query, first_key;       ///< They are 0 unless the sequences are packed.
  int queries, keys;                ///< These are ends, and not counts.
  int stored_queries, stored_keys;  ///< The ends of the rows that the batch writes, with zeros past its lengths.
  int diagonal, lower, upper;

  [[nodiscard]] constexpr int end_for(int query) const {
    return std::max(std::min(query + upper + 1, keys), first_key);
  }
  [[nodiscard]] constexpr int first_for(int query) const {
    return std::min(std::max(query + lower, first_key), end_for(query));
  }
  /// The keys that any of these queries sees.
  [[nodiscard]] constexpr key_range seen_by(int first, int last) const {
    return first < queries ? key_range{first_for(first), end_for(std::min(last, queries - 1))} : key_range{0, 0};
  }
  /// The keys that all of them see.
  [[nodiscard]] constexpr key_range seen_by_all(int first, int last) const {
    return {std::max(last + lower, first_key), end_for(first)};
  }
  [[nodiscard]] constexpr bool sees_any(int query) const {
    return query < queries && first_for(query) < end_for(query);
  }
  [[nodiscard]] constexpr bool sees(int query, int key) const {
    return query >= first_query && query < queries && key >= first_for(query) && key < end_for(query);
  }
};

/// What the addends do for some queries. They hide every key outside `first` up to `end`, and are all 0 from
/// `plain_first` up to `plain_end`.
struct alignas(16) mask_span {
  static constexpr int rows = 64;  ///< The queries that share a stored one.
  int first, end, plain_first, plain_end;

  static constexpr mask_span plain() { return {0, diagonal_band::unbounded, 0, diagonal_band::unbounded}; }
  static constexpr mask_span unknown() { return {0, diagonal_band::unbounded, 0, 0}; }

  [[nodiscard]] constexpr key_range plain_keys() const { return {plain_first, plain_end}; }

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
  matrix_view addends;  ///< They are added to the scores, and -inf hides a key. So does a byte of 0.
  strided_matrix query_lengths, key_lengths;
  sequence_offsets query_offsets, key_offsets;

  mask_spans spans;
  bool has_whole_runs = false;  ///< The addends of each 8 keys, even the last, lie together and aligned to their size.

  /// The queries must lie within one span's rows, or be whole ones.
  [[nodiscard]] __device__ __forceinline__ mask_span span_of(int batch, int head, int first_query, int queries) const {
    if (spans.data == nullptr) return addends.exists() ? mask_span::unknown() : mask_span::plain();
    mask_span found = spans.of(batch, head, first_query);
#pragma unroll
    for (int later = mask_span::rows; later < queries; later += mask_span::rows)
      found = found.with(spans.of(batch, head, first_query + later));
    return found;
  }

  [[nodiscard]] constexpr mask_bounds bounds_of(int batch, int queries, int keys) const {
    struct axis {
      int first, end, stored_end;
    };
    const bool is_real = !query_offsets.exist() || query_offsets.is_real(batch);
    const auto axis_of = [&](const sequence_offsets& packed, const strided_matrix& lengths, int extent) -> axis {
      if (!packed.exist())
        return {0, !is_real ? 0 : lengths.exists() ? std::clamp(lengths.at(batch), 0, extent) : extent, extent};
      const int first = packed.start_of(batch), end = std::max(packed.start_of(batch + 1), first);
      return {first, is_real ? end : first, end};
    };
    const axis q = axis_of(query_offsets, query_lengths, queries), k = axis_of(key_offsets, key_lengths, keys);
    const int diagonal = band.is_bottom_right ? k.end - q.end : k.first - q.first;
    return {q.first,
            k.first,
            q.end,
            k.end,
            q.stored_end,
            k.stored_end,
            diagonal,
            std::max(diagonal + band.lower, -q.end),
            std::min(diagonal + band.upper, k.end)};
  }
};

}  // namespace gantry::detail
