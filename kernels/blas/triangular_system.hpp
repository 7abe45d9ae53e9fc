#pragma once

#include <gantry/blas/triangular.hpp>

#include "kernels/blas/checks.hpp"

namespace gantry::detail {

/// op(A), seen as a lower triangular matrix. An upper one is indexed from its far corner, so that every solver runs
/// forwards.
struct triangular_system {
  stored_matrix a;
  bool transposes, conjugates, is_reversed;

  [[nodiscard]] constexpr std::int64_t size() const { return a.rows; }
  [[nodiscard]] constexpr std::int64_t diagonals_below() const { return std::max(a.below, a.above); }

  /// Converts an index of this system to the caller's index, or back.
  [[nodiscard]] constexpr std::int64_t index(std::int64_t i) const { return is_reversed ? size() - 1 - i : i; }

  // An element's offset is the sum of its row's and its column's.

  [[nodiscard]] constexpr std::int64_t offset_of_row(std::int64_t i) const {
    return transposes ? a.start_of(index(i)) : index(i);
  }
  [[nodiscard]] constexpr std::int64_t offset_of_column(std::int64_t j) const {
    return transposes ? index(j) : a.start_of(index(j));
  }
};

/// The first three arguments of every triangular routine.
struct triangle_options {
  bool is_upper, transposes, conjugates, is_unit;

  triangle_options(const blas_checks& require, blas::fill uplo, blas::op transpose, blas::diagonal diag)
      : is_upper(require.is_upper(uplo)),
        transposes(require.transposes("transpose", transpose)),
        conjugates(transpose == blas::op::conjugate_transpose),
        is_unit(require.is_unit(diag)) {}

  [[nodiscard]] triangular_system applied_to(stored_matrix a) const {
    if (is_unit) a.kind = structure::unit_diagonal;
    return {a, transposes, conjugates, is_upper != transposes};
  }
};

inline triangular_system checked_system(const blas_checks& require, const blas::triangular_vector_attributes& given) {
  require.type("type", given.type, blas_types);
  const triangle_options options(require, given.uplo, given.transpose, given.diag);
  require.size("n", given.n);
  stored_matrix a = require.one_triangle(given.storage, options.is_upper, given.n, given.k, given.lda);
  a.batches = planned_steps(given.batches)[0];
  return options.applied_to(a);
}

}  // namespace gantry::detail
