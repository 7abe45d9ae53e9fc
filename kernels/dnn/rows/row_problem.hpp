// A tensor seen as rows: some of its axes run along a row, and the others count the rows.
#pragma once

#include "kernels/core/checks.hpp"
#include "kernels/core/index_map.hpp"
#include "kernels/core/types.hpp"

namespace gantry::detail {

inline constexpr int max_row_threads = 512;

/// A row that is shorter than this is not cut at 16-byte boundaries.
inline constexpr int shortest_cut_row = 64;

struct row_operand {
  void* data = nullptr;
  element_type type;
  index_map rows, columns;

  row_operand() = default;

  /// Axes `first` up to but not including `last` run along the row.
  row_operand(const tensor_layout& layout, int first, int last) : type(layout.type()) {
    for (int axis = layout.rank() - 1; axis >= 0; --axis) {
      (axis >= first && axis < last ? columns : rows).add_outer(layout.shape()[axis], layout.strides()[axis]);
    }
  }

  /// Returns whether a column's elements lie closer together than a row's.
  [[nodiscard]] bool are_rows_side_by_side() const {
    return rows.strides[0] != 0 && std::abs(rows.strides[0]) < std::abs(columns.strides[0]);
  }

  /// Returns whether its rows are evenly spaced and are whole vectors of that type and width, if its pointer is
  /// aligned. An absent operand counts as vectorisable.
  [[nodiscard]] bool is_vectorizable(data_type as, int width) const {
    if (type == data_type::undef) return true;
    return type == as && columns.is_dense() && columns.extents[0] % width == 0 && rows.rank == 1 &&
           rows.strides[0] % width == 0;
  }
  [[nodiscard]] bool is_vectorizable(data_type as) const {
    return type == data_type::undef || is_vectorizable(as, element_type(as).per_pack());
  }
};

/// Returns the count of rows, and their length, for a tensor that is not empty.
inline std::pair<std::int64_t, std::int64_t> rows_and_columns(const tensor_layout& layout, int first, int last) {
  std::int64_t columns = 1;
  for (int axis = first; axis < last; ++axis) columns *= layout.shape()[axis];
  return {layout.element_count() / columns, columns};
}

template <class Rule>
concept has_residual = requires(Rule rule) { rule.residual; };

/// For rows that are split through the workspace.
struct row_parts {
  int count = 0;  ///< Each row has this many, and a summary of each.
  void* summaries = nullptr;
  bool are_summarised = false;
};

template <class Rule>
struct row_problem {
  std::int64_t rows = 0, columns = 0;
  Rule rule;
  row_operand src, dst;
  row_operand weights, biases;  ///< They multiply the outputs and are added to them. Most often they are one row.
  row_parts parts;
  int spacing_bits = 0;  ///< See ragged_tile.hpp.
};

}  // namespace gantry::detail
