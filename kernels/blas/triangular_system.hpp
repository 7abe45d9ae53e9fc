#pragma once

#include <gantry/blas/triangular.hpp>

#include "kernels/blas/blas_checks.hpp"

namespace gantry::detail {

/// op(A), seen as lower triangular: an upper one is counted from its far corner. So every solution runs forwards.
struct triangular_system {
  stored_matrix a;
  bool transposes, conjugates, is_reversed;

  [[nodiscard]] constexpr std::int64_t size() const { return a.rows; }
  [[nodiscard]] constexpr std::int64_t diagonals_below() const { return std::max(a.below, a.above); }

  /// From this count to the caller's, and back.
  [[nodiscard]] constexpr std::int64_t index(std::int64_t i) const { return is_reversed ? size() - 1 - i : i; }

  /// For j <= i. Outside the band, and past the end, it is 0.
  template <class T>
  [[nodiscard]] constexpr T at(std::int64_t i, std::int64_t j) const {
    if (i >= size() || i - j > diagonals_below()) return T{};
    return conjugate_if(conjugates, a.place<T>(index(transposes ? j : i), index(transposes ? i : j)));
  }
};

/// What every triangular routine is told first.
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
  return options.applied_to(require.one_triangle(given.storage, options.is_upper, given.n, given.k, given.lda));
}

inline const char* name_by_storage(blas::storage storage, const char* full, const char* banded, const char* packed) {
  return storage == blas::storage::banded ? banded : storage == blas::storage::packed ? packed : full;
}

}  // namespace gantry::detail
