// Which keys each query sees. Causal masks and sliding windows are both a band of diagonals.
#pragma once

#include <algorithm>

#include "kernels/gemm/problem.hpp"

namespace gantry::detail {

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

struct attention_mask {
  diagonal_band band;
  matrix_view addends;                     ///< They are added to the scores, and -inf hides a key.
  matrix_view query_lengths, key_lengths;  ///< Each has a row for each batch.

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
