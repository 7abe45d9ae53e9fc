// Attention's backward. With P the weights, which come again from the scores and the log-sum-exp:
//
//   dS = P (dO V^T - delta), where delta is each query's dO . O;   dQ = scale dS K;   dK = scale dS^T Q;   dV = P^T dO.
//
// A block owns some queries and walks the keys for dQ, or owns some keys and walks the queries for dK and dV. So P and
// dS are computed twice, but no sum is shared between blocks, and the results repeat bit for bit.
#pragma once

#include "kernels/attention/problem.hpp"

namespace gantry::detail {

/// A weight is 2^(score - log_sum - log_count). Where a query sees no key, log_sum is infinite.
struct alignas(16) query_statistics {
  float log_sum, delta;
  /// If all of a row's addends are hugely negative, they swallow its scores, and the count of its keys too. So log_sum
  /// is then the largest addend, and this is the rest.
  float log_count;
  std::uint32_t drawn;  ///< For dropout.

  [[nodiscard]] constexpr float exponent_of(float score) const { return (score - log_sum) - log_count; }
};

/// The first launch clears this.
struct gradient_progress {
  int is_spoiled;   ///< A gradient is not finite, and may have to be computed again.
  int tiles_taken;  ///< By resident blocks, after their first.
};

struct attention_gradient : attention {
  static constexpr int step = 64;  ///< The other rows that a block meets at a time.

  matrix_view diff_output, diff_query, diff_key, diff_value;
  query_statistics* statistics = nullptr;  ///< Each head has whole steps of them.
  strided_matrix diff_sinks;
  float4* query_sums = nullptr;  ///< With atomics, each query that has statistics has summed_columns() sums here.
  gradient_progress* progress = nullptr;
  bool runs_beside_previous = false;

  [[nodiscard]] constexpr int padded_queries() const { return (queries + step - 1) / step * step; }
  [[nodiscard]] constexpr std::int64_t statistics_of(int batch, int head) const {
    return (std::int64_t{is_packed() ? 0 : batch} * heads + head) * padded_queries();
  }
  [[nodiscard]] constexpr std::int64_t all_statistics() const {
    return std::int64_t{batches} * heads * padded_queries();
  }
  [[nodiscard]] constexpr int summed_columns() const { return std::max(head_dim, value_dim) > 64 ? 128 : 64; }
  [[nodiscard]] constexpr float4* sums_of(std::int64_t statistic) const {
    return query_sums + statistic * (summed_columns() / 4);
  }

  [[nodiscard]] constexpr int key_tiles(int rows) const {
    return is_packed() ? mask.key_offsets.slots(rows) : (keys + rows - 1) / rows;
  }
  [[nodiscard]] constexpr int query_tiles(int rows) const {
    return is_packed() ? mask.query_offsets.slots(rows) : (queries + rows - 1) / rows;
  }
};

/// The rows that one block owns, and the other rows that they may meet, in `heads` heads from `first_head` on.
template <bool OwnsKeys>
struct gradient_tile_of {
  int batch, own_head, first_own;
  int first_head, heads, first_other, end_other;
  mask_bounds bounds;

  /// The tiles with the most work come first: under a causal mask the last of the queries, and otherwise the whole
  /// ones.
  __device__ gradient_tile_of(const attention_gradient& problem, int head_index, int tile, int rows) {
    const int own_heads = OwnsKeys ? problem.key_heads() : problem.heads;
    batch = head_index / own_heads;
    own_head = head_index % own_heads;
    const int slot = OwnsKeys || !problem.mask.band.has_upper() ? tile : problem.query_tiles(rows) - 1 - tile;
    first_own = slot * rows;
    if (problem.is_packed()) {
      const sequence_tile found =
          (OwnsKeys ? problem.mask.key_offsets : problem.mask.query_offsets).tile_in(slot, rows);
      batch = found.sequence, first_own = found.first_row;
    }
    first_head = OwnsKeys ? own_head * problem.kv.group : problem.kv.head_of(own_head);
    heads = OwnsKeys ? problem.kv.group : 1;
    bounds = problem.bounds_of(batch);
    if constexpr (OwnsKeys) {
      first_other = std::max(first_own - bounds.upper, bounds.first_query);
      end_other = first_own < bounds.keys ? std::min(first_own + rows - bounds.lower, bounds.queries) : 0;
    } else {
      const key_range seen = bounds.seen_by(first_own, first_own + rows - 1);
      first_other = seen.first, end_other = seen.end;
    }
    narrow_to(first_other, end_other);
  }

  /// The end of the own rows that its batch writes.
  [[nodiscard]] __device__ int stored_end() const { return OwnsKeys ? bounds.stored_keys : bounds.stored_queries; }

  /// The other rows that each of these own rows meets.
  [[nodiscard]] __device__ key_range met_by_all(int first, int last) const {
    if (last >= (OwnsKeys ? bounds.keys : bounds.queries)) return {0, 0};
    if (!OwnsKeys) return bounds.seen_by_all(first, last);
    return {std::max(last - bounds.upper, bounds.first_query), std::min(first - bounds.lower + 1, bounds.queries)};
  }

  __device__ void narrow_to(int first, int end) {
    first = std::max(first, first_other);
    end_other = std::min(end, end_other);
    first_other =
        first < end_other ? first / attention_gradient::step * attention_gradient::step : std::max(end_other, 0);
  }
};

/// The kernel that does the products and, if it leaves sums in the workspace, the one that then rounds those.
struct gradient_launches {
  bound_launch<attention_gradient> differentiate;
  std::optional<bound_launch<attention_gradient>> round_sums{};
  std::size_t parts_bytes = 0;  ///< If those sums are in parts. Otherwise they were added with atomics.

  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(differentiate, round_sums); }
};

/// These follow one another, and the third is one of two. The last has nothing to do unless it is told.
bound_launch<attention_gradient> plan_query_statistics(const attention_gradient& shape);
bound_launch<attention_gradient> plan_sink_gradients(const attention_gradient& shape);
gradient_launches plan_f32_attention_gradient(planner& plan, const attention_gradient& shape,
                                              std::size_t workspace_limit);
std::optional<gradient_launches> plan_wgmma_attention_gradient(const attention_gradient& shape, bool may_use_atomics);
bound_launch<attention_gradient> plan_gradient_repair();

}  // namespace gantry::detail
