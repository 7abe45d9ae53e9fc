// The parts of an LU factorisation that are neither a GEMM nor a triangular solve.
#pragma once

#include "kernels/blas/level3/blas_gemm.hpp"

namespace gantry::detail {

/// A thread keeps a panel's row in 64 registers, or in 32 for f32.
constexpr int lu_panel_columns(element_type type) { return type.bits < 128 ? 32 : 16; }

/// Factors the panel whose corner is on the diagonal at `first`, and swaps the rows of those columns alone.
struct lu_panel {
  matrix_view a, pivots;  ///< `pivots` need not exist.
  int n, first, columns;
  std::int64_t batch_count;
};

/// Swaps each row from `first` up to `end` with the one that its pivot names, in order or backwards.
struct row_swaps {
  matrix_view b, pivots;
  int rows, first, end;
  std::int64_t columns, batch_count;
  bool is_backwards = false;
  bool skips_panel = false;  ///< If so, it leaves out the columns from `first` up to `end`.
};

/// Finds the first 0 on a diagonal.
struct zero_search {
  matrix_view a, info;
  std::int64_t n, batch_count;
};

planned_launch<lu_panel> plan_launch(const lu_panel& shape);
planned_launch<row_swaps> plan_launch(const row_swaps& shape);
planned_launch<zero_search> plan_launch(const zero_search& shape);

}  // namespace gantry::detail
