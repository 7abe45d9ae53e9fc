#include "kernels/blas/level3/blas_gemm.hpp"

namespace gantry::detail {
namespace {

blas_gemm without_terms(blas_gemm problem) {
  problem.k = 0;
  problem.alpha = {};
  return problem;
}

/// It has a planner of its own, so that its choice stays out of the routine's notes.
planned_gemm plan_beta_alone(const planner& outer, const blas_gemm& shape) {
  planner plan(outer.operation, {.allow_tensor_cores = outer.options.allow_tensor_cores});
  return {plan, without_terms(shape).oriented()};
}

}  // namespace

stored_matrix stored_part_of(const matrix_view& view, std::int64_t rows, std::int64_t columns, triangle part) {
  if (view.row_stride != 1) std::swap(rows, columns);
  return {.data = view.data,
          .rows = rows,
          .columns = columns,
          .below = part == triangle::upper ? 0 : rows,
          .above = part == triangle::lower ? 0 : columns,
          .stride = view.row_stride != 1 ? view.row_stride : view.column_stride,
          .batches = steps_of(view)};
}

operand_memory memory_of(const char* field, const matrix_view& view, std::int64_t rows, std::int64_t columns,
                         std::int64_t batch_count, triangle part) {
  return memory_of(field, view.type, stored_part_of(view, rows, columns, part), batch_count);
}

void blas_gemm::check_overlaps(const checks& require, const operand_memory& workspace) const {
  check_operands_apart(
      require,
      {memory_of("c", c, m, n, batch_count, written).written(), memory_of("a", a.values, m, k, batch_count),
       memory_of("b", b.values, k, n, batch_count), memory_of("alpha", alpha), memory_of("beta", beta), workspace});
}

gemm_description blas_gemm::oriented() const {
  const gemm_operand rows{.rows = m, .values = a.values, .conjugates = a.conjugates};
  const gemm_operand columns{.rows = n, .values = transposed(b.values), .conjugates = b.conjugates};

  gemm_description problem{
      {.batches = {batch_count > 1 || c.list.exists() ? 1 : 0, {static_cast<std::uint32_t>(batch_count)}},
       .k = k,
       .left = rows,
       .right = columns,
       .output = c,
       .alpha = alpha,
       .beta = beta}};
  problem.triangles = {a.nonzero, transposed(b.nonzero), written, is_hermitian};
  problem.fusion.blends_integers = is_integer(c.type);

  // The epilogues store along rows. So where C's columns are contiguous, the GEMM computes its transpose.
  if (c.row_stride == 1) problem.transpose();
  return problem;
}

blas_gemm gemm_of(const blas::gemm_attributes& given, data_type c_type) {
  const blas::batches& batches = given.batches;
  const auto [of_a, of_b, of_c] = planned_steps(batches);
  const auto factor_of = [&](blas::op op, std::int64_t ld, batch_steps steps) {
    return factor{view_of(given.type, ld, op != blas::op::none, steps), op == blas::op::conjugate_transpose};
  };
  return {.m = given.m,
          .n = given.n,
          .k = given.k,
          .a = factor_of(given.transpose_a, given.lda, of_a),
          .b = factor_of(given.transpose_b, given.ldb, of_b),
          .c = view_of(c_type, given.ldc, false, of_c),
          .batch_count = batches.count};
}

planned_blas_gemm::planned_blas_gemm(planner& plan, const blas_gemm& shape)
    : whole_(plan, shape.oriented()), beta_alone_(plan_beta_alone(plan, shape)) {}

void planned_blas_gemm::run(const context& on, const blas_gemm& problem, std::byte* workspace) const {
  if (problem.k == 0 || problem.alpha.is_known_to_be(0)) {
    beta_alone_.run(on, without_terms(problem).oriented(), nullptr);
  } else {
    whole_.run(on, problem.oriented(), workspace);
  }
}

}  // namespace gantry::detail
