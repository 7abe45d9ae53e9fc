// Where keys and values lie. Every attention kernel finds them through this type.
#pragma once

#include "kernels/gemm/problem.hpp"

namespace gantry::detail {

/// In a view of heads, a row is a position. The first batch stride is that of the heads, and the second the batches'.
constexpr std::int64_t start_of_row(const matrix_view& view, int batch, int head, int position) {
  return batch * view.batch_strides[1] + head * view.batch_strides[0] + position * view.row_stride;
}

struct kv_addressing {
  matrix_view key, value;
  int group;  ///< This many query heads share one key-value head, as in grouped-query attention.

  [[nodiscard]] constexpr int head_of(int query_head) const { return query_head / group; }

  /// Returns a function from i to the offset of position `first + i` in `view`, which is `key` or `value`.
  [[nodiscard]] static constexpr auto rows_from(const matrix_view& view, int batch, int kv_head, int first) {
    return [&view, start = start_of_row(view, batch, kv_head, first)](int i) { return start + i * view.row_stride; };
  }
};

}  // namespace gantry::detail
