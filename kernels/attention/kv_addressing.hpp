// Where keys and values lie. Every attention kernel finds them through this type.
#pragma once

#include <algorithm>

#include "kernels/core/strided_matrix.hpp"
#include "kernels/gemm/problem.hpp"

namespace gantry::detail {

/// In a view of heads, a row is a position. The first batch stride is that of the heads, and the second that of the
/// batches or, in a paged cache, of the pages.
constexpr std::int64_t start_of_row(const matrix_view& view, int batch, int head, int position) {
  return batch * view.batch_strides[1] + head * view.batch_strides[0] + position * view.row_stride;
}

/// It lists the pages of each sequence.
struct page_table {
  strided_matrix numbers;
  divisor page_size;
  int pages = 0;     ///< Those of the cache.
  int capacity = 0;  ///< The positions that a sequence's row of the table covers.

  [[nodiscard]] constexpr bool exists() const { return numbers.exists(); }
  [[nodiscard]] constexpr bool is_page(int number) const { return number >= 0 && number < pages; }

  [[nodiscard]] __device__ const int& number_for(int sequence, int position) const {
    return numbers.at(sequence, static_cast<std::uint32_t>(std::min(position, capacity - 1)) / page_size);
  }

  /// A number that is no page leads to the first page, and its caller must then spoil the result.
  [[nodiscard]] constexpr std::int64_t row_in(const matrix_view& view, int number, int head, int position) const {
    return start_of_row(view, is_page(number) ? number : 0, head, static_cast<int>(position % page_size));
  }
};

struct kv_addressing {
  matrix_view key, value;
  int group;  ///< This many query heads share one key-value head, as in grouped-query attention.
  page_table table{};

  [[nodiscard]] constexpr int head_of(int query_head) const { return query_head / group; }

  /// Returns the offset of that position in `view`, which is `key` or `value`.
  [[nodiscard]] __device__ std::int64_t row_of(const matrix_view& view, int batch, int kv_head, int position) const {
    return table.exists() ? table.row_in(view, table.number_for(batch, position), kv_head, position)
                          : start_of_row(view, batch, kv_head, position);
  }

  [[nodiscard]] __device__ bool lacks_page(int batch, int position) const {
    return table.exists() && !table.is_page(table.number_for(batch, position));
  }
};

}  // namespace gantry::detail
