// Householder reflections H = I - tau v v^H, as LAPACK stores them: v lies below the diagonal, and starts with a 1 that
// is not stored.
#pragma once

#include "kernels/blas/level3/blas_gemm.hpp"

namespace gantry::detail {

/// The reflections of the columns from `first` up to `end`.
struct reflectors {
  matrix_view v, tau;
  std::int64_t rows, first, end, batch_count;
};

/// Multiplies C by the product of those reflections, or by its adjoint.
struct reflections {
  reflectors of;
  matrix_view c;
  std::int64_t columns;
  bool is_adjoint;
  bool conjugates = false;  ///< If so, it takes the conjugate of each.
};

/// This launch makes them, from the same columns of `v`.
planned_launch<reflectors> plan_launch(const reflectors& shape);
planned_launch<reflections> plan_launch(const reflections& shape);

}  // namespace gantry::detail
