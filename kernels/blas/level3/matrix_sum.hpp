// The element-wise kernel over matrices. Besides geam and dgmm, it expands the matrices of symm and trmm to full
// storage.
#pragma once

#include "kernels/blas/checks.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

struct matrix_term {
  stored_matrix matrix;
  coefficient weight;  ///< If the weight is 0, the matrix is not read.
  bool transposes = false, conjugates = false;
};

/// output = the sum of the terms, with each row or each column times an element of `scales` where there are any.
struct matrix_sum {
  stored_matrix output;
  matrix_term terms[2];
  vector_operand scales{};
  bool scales_rows = false;
  std::int64_t batch_count = 1;
};

/// The output must not be empty.
planned_launch<matrix_sum> plan_matrix_sum(data_type type, const matrix_sum& shape);

}  // namespace gantry::detail
