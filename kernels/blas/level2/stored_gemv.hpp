#pragma once

#include "kernels/blas/checks.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

/// y = alpha op(A) x + beta y, for a matrix in any storage. A mirrored one is read twice.
struct stored_gemv {
  stored_matrix a;
  bool transposes, conjugates;  ///< `conjugates` applies to what is read down a column.
  vector_operand x, y;
  coefficient alpha{1}, beta;
  std::int64_t batch_count = 1;

  [[nodiscard]] constexpr std::int64_t outputs() const { return transposes ? a.columns : a.rows; }
  [[nodiscard]] constexpr std::int64_t terms() const { return transposes ? a.rows : a.columns; }

  /// Takes a run's arguments, and returns whether there is anything to do.
  [[nodiscard]] bool bind(const blas_checks& require, data_type type, blas::scalar given_alpha, batched_pointer given_a,
                          batched_pointer given_x, blas::scalar given_beta, batched_pointer given_y,
                          const operand_memory& workspace = {});
};

/// The problem must have outputs.
planned_launch<stored_gemv> plan_stored_gemv(data_type type, const stored_gemv& shape);

}  // namespace gantry::detail
