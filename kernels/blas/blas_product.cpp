#include "kernels/blas/blas_product.hpp"

namespace gantry::detail {
namespace {

triangle transposed(triangle part) {
  return part == triangle::both ? part : part == triangle::upper ? triangle::lower : triangle::upper;
}

matrix_view transposed(matrix_view view) {
  std::swap(view.row_stride, view.column_stride);
  return view;
}

blas_product without_terms(blas_product problem) {
  problem.k = 0;
  problem.alpha = {};
  return problem;
}

}  // namespace

operand_memory memory_of(const char* field, const matrix_view& view, std::int64_t rows, std::int64_t columns,
                         std::int64_t batch_count, triangle part) {
  if (view.row_stride != 1) std::swap(rows, columns);
  const stored_matrix stored{.data = view.data,
                             .rows = rows,
                             .columns = columns,
                             .below = part == triangle::upper ? 0 : rows,
                             .above = part == triangle::lower ? 0 : columns,
                             .stride = view.row_stride != 1 ? view.row_stride : view.column_stride};
  return memory_of(field, view.type, stored, {{view.batch_strides[0], view.list}, batch_count});
}

void blas_product::check_overlaps(const checks& require, const operand_memory& workspace) const {
  check_operands_apart(
      require,
      {memory_of("c", c, m, n, batch_count, written).written(), memory_of("a", a.values, m, k, batch_count),
       memory_of("b", b.values, k, n, batch_count), memory_of("alpha", alpha), memory_of("beta", beta), workspace});
}

product blas_product::oriented() const {
  const product_operand rows{.lines = m, .values = a.values, .conjugates = a.conjugates, .nonzero = a.nonzero};
  const product_operand columns{
      .lines = n, .values = transposed(b.values), .conjugates = b.conjugates, .nonzero = transposed(b.nonzero)};

  // The loops store along rows. Where C's columns are contiguous, they compute its transpose.
  const bool transposes = c.row_stride == 1;
  return {.batches = {batch_count > 1 || c.list.exists() ? 1 : 0, {static_cast<std::uint32_t>(batch_count)}},
          .k = k,
          .left = transposes ? columns : rows,
          .right = transposes ? rows : columns,
          .output = transposes ? transposed(c) : c,
          .alpha = alpha,
          .beta = beta,
          .blends_integers = is_integer(c.type),
          .written = transposes ? transposed(written) : written,
          .is_hermitian = is_hermitian};
}

blas_product product_of(const blas::gemm_attributes& given, data_type c_type) {
  const blas::batches& batches = given.batches;
  const pointer_list list = planned_list(batches);
  const auto factor_of = [&](blas::op op, std::int64_t ld, std::int64_t stride) {
    return factor{view_of(given.type, ld, op != blas::op::none, {stride, list}), op == blas::op::conjugate_transpose};
  };
  return {.m = given.m,
          .n = given.n,
          .k = given.k,
          .a = factor_of(given.transpose_a, given.lda, batches.stride_a),
          .b = factor_of(given.transpose_b, given.ldb, batches.stride_b),
          .c = view_of(c_type, given.ldc, false, {batches.stride_c, list}),
          .batch_count = batches.count};
}

blas_product_plan::blas_product_plan(const checks& require, const blas_product& shape)
    : whole_(require, shape.oriented()), beta_alone_(require, without_terms(shape).oriented()) {}

void blas_product_plan::run(const context& on, const blas_product& problem, std::byte* workspace) const {
  if (problem.k == 0 || problem.alpha.is_known_to_be(0)) {
    beta_alone_.run(on, without_terms(problem).oriented(), nullptr);
  } else {
    whole_.run(on, problem.oriented(), workspace);
  }
}

}  // namespace gantry::detail
