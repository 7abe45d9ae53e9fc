// C = alpha A B + beta C in BLAS's terms, on which all of level 3 stands.
#pragma once

#include <gantry/blas/gemm.hpp>

#include "kernels/blas/blas_checks.hpp"
#include "kernels/product/product_plan.hpp"

namespace gantry::detail {

/// A column-major matrix, or its transpose, in each batch.
inline matrix_view view_of(data_type type, std::int64_t ld, bool transposes = false, batch_steps batches = {}) {
  return {nullptr, type, transposes ? ld : 1, transposes ? 1 : ld, {batches.stride}, batches.list};
}

/// Gives a planned view the run's pointer.
inline void bind(const blas_checks& require, const char* field, batched_pointer given, matrix_view& view) {
  view.data = require.data(field, given, view.type, view.list);
}

/// Of such a view, which has that many rows and columns.
operand_memory memory_of(const char* field, const matrix_view& view, std::int64_t rows, std::int64_t columns,
                         std::int64_t batch_count = 1, triangle part = triangle::both);

struct factor {
  matrix_view values;
  bool conjugates = false;
  triangle nonzero = triangle::both;
};

struct blas_product {
  std::int64_t m = 0, n = 0, k = 0;
  factor a, b;
  matrix_view c;
  coefficient alpha{1}, beta;
  std::int64_t batch_count = 1;
  triangle written = triangle::both;
  bool is_hermitian = false;

  /// As the main loops take it.
  [[nodiscard]] product oriented() const;

  /// For a run that has bound its pointers and scalars.
  void check_overlaps(const checks& require, const operand_memory& workspace) const;
};

/// What a GEMM multiplies, as yet without its pointers and scalars.
blas_product product_of(const blas::gemm_attributes& given, data_type c_type);

/// With it, the plan for an alpha that turns out to be 0, which needs neither A nor B.
class blas_product_plan {
 public:
  /// C must not be empty.
  blas_product_plan(const checks& require, const blas_product& shape);

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return whole_.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return whole_.launches(); }
  void run(const context& on, const blas_product& problem, std::byte* workspace) const;

 private:
  product_plan whole_, beta_alone_;
};

/// Follows a product with a triangular factor, whose zeros may have met an infinity, and does the NaNs again.
planned_launch<blas_product> plan_triangle_repair(const blas_product& shape);

}  // namespace gantry::detail
