#include "kernels/blas/level3/matrix_sum.hpp"

#include <gantry/blas/matrix_sums.hpp>

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int sum_tile = 32, sum_passes = 4, columns_at_once = sum_tile / sum_passes;

/// A block takes a square. It reads each term along its contiguous axis, and transposes it in shared memory.
template <class T>
__global__ void __launch_bounds__(sum_tile* columns_at_once) sum_matrices(const matrix_sum problem) {
  const stored_matrix output = problem.output.in_batch(blockIdx.x, type_of_number<T>);
  const std::int64_t down = divide_up(output.rows, sum_tile);
  const std::int64_t top = index_along_yz() % down * sum_tile, left = index_along_yz() / down * sum_tile;
  if (left >= output.columns) return;
  const int fast = static_cast<int>(threadIdx.x);
  const auto slow = [](int pass) { return static_cast<int>(threadIdx.y) + pass * columns_at_once; };
  wait_and_allow_next_launch();

  __shared__ T square[sum_tile][sum_tile + 1];
  T sums[sum_passes] = {};
  bool has_sums = false;
#pragma unroll
  for (const matrix_term& term : problem.terms) {
    const T weight = term.weight.get<T>();
    if (weight == T{}) continue;
    const stored_matrix matrix = term.matrix.in_batch(blockIdx.x, type_of_number<T>);
    const bool lies_across = term.transposes || (matrix.is_mirrored() && !matrix.holds(top, left));
    block_sync();
#pragma unroll
    for (int pass = 0; pass < sum_passes; ++pass) {
      const int i = lies_across ? slow(pass) : fast, j = lies_across ? fast : slow(pass);
      square[j][i] = matrix.at<T>(term.transposes ? left + j : top + i, term.transposes ? top + i : left + j);
    }
    block_sync();
#pragma unroll
    for (int pass = 0; pass < sum_passes; ++pass) {
      const T weighted = scaled(weight, conjugate_if(term.conjugates, square[slow(pass)][fast]));
      sums[pass] = has_sums ? sums[pass] + weighted : weighted;
    }
    has_sums = true;
  }

  const vector_operand scales = problem.scales.in_batch(blockIdx.x, type_of_number<T>);

#pragma unroll
  for (int pass = 0; pass < sum_passes; ++pass) {
    const std::int64_t i = top + fast, j = left + slow(pass);
    if (!output.holds(i, j)) continue;
    output.place<T>(i, j) =
        scales.data != nullptr ? scales.at<T>(problem.scales_rows ? i : j) * sums[pass] : sums[pass];
  }
}

planned_launch<matrix_sum> plan_matrix_sum(data_type type, const matrix_sum& shape) {
  const std::int64_t squares = divide_up(shape.output.rows, sum_tile) * divide_up(shape.output.columns, sum_tile);
  return {blocks_along_yz(squares, block(sum_tile, columns_at_once), shape.batch_count),
          with_number(type, []<class T>(T) { return sum_matrices<T>; })};
}

namespace {

/// Gives the terms their data, and launches.
void sum_into(const blas_checks& require, const blas::batch& on, data_type type, matrix_sum problem, batched_pointer a,
              batched_pointer b, batched_pointer c) {
  const std::int64_t count = problem.batch_count = on.count();
  problem.output.batches = require.steps_of("stride_c", c, count);
  require.bind("c", c, type, problem.output);
  const operand_memory output = memory_of("c", type, problem.output, count).written().in_place();
  for (const auto& [term, field, weight, given] :
       {std::tuple{&problem.terms[0], "a", "alpha", a}, {&problem.terms[1], "b", "beta", b}}) {
    if (term->weight.is_known_to_be(0)) continue;
    term->matrix.batches = require.steps_of(field, given, count);
    require.bind(field, given, type, term->matrix);
    // Equal arrays hide the leading dimensions from the check.
    const bool is_alike = !term->transposes && (!given.is_array || term->matrix.stride == problem.output.stride);
    check_apart(require, {output, memory_of(field, type, term->matrix, count).in_place(is_alike),
                          memory_of(weight, term->weight)});
  }
  check_operands_apart(require,
                       {output, memory_of("x", type, problem.scales,
                                          problem.scales_rows ? problem.output.rows : problem.output.columns, count)});
  const scoped_device on_device(on.stream().device());
  plan_matrix_sum(type, problem)(on, problem);
}

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

void geam(const batch& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n, scalar alpha, input a,
          std::int64_t lda, scalar beta, input b, std::int64_t ldb, output c, std::int64_t ldc) {
  constexpr auto require = detail::blas_checks::of_level_3("geam");
  const data_type type = detail::first_type_among(a, b, c);
  require.type("type", type, detail::blas_types);
  require.size("m", m);
  require.size("n", n);
  const auto term_of = [&](const char* op_field, op transpose, const char* ld_field, std::int64_t ld) {
    const bool transposes = require.transposes(op_field, transpose);
    return detail::matrix_term{.matrix = require.full(ld_field, transposes ? n : m, transposes ? m : n, ld),
                               .transposes = transposes,
                               .conjugates = transpose == op::conjugate_transpose};
  };
  detail::matrix_sum problem{
      .terms = {term_of("transpose_a", transpose_a, "lda", lda), term_of("transpose_b", transpose_b, "ldb", ldb)}};
  problem.output = require.full("ldc", m, n, ldc);
  if (!require.has_batches({on.count()}, {}, m > 0 && n > 0)) return;
  problem.terms[0].weight = require.scalar("alpha", alpha, type);
  problem.terms[1].weight = require.scalar("beta", beta, type);
  detail::sum_into(require, on, type, problem, a, b, c);
}

void dgmm(const batch& on, side side, std::int64_t m, std::int64_t n, input a, std::int64_t lda, input x,
          std::int64_t incx, output c, std::int64_t ldc) {
  constexpr auto require = detail::blas_checks::of_level_3("dgmm");
  const data_type type = detail::first_type_among(a, x, c);
  require.type("type", type, detail::blas_types);
  detail::matrix_sum problem{.scales_rows = require.is_left(side)};
  require.size("m", m);
  require.size("n", n);
  problem.terms[0] = {require.full("lda", m, n, lda), {1}};
  problem.scales.steps = require.steps("incx", incx, problem.scales_rows ? m : n);
  problem.output = require.full("ldc", m, n, ldc);
  if (!require.has_batches({on.count()}, {}, m > 0 && n > 0)) return;
  problem.scales.batches = require.steps_of("stride_x", x, on.count());
  require.bind("x", x, type, problem.scales);
  detail::sum_into(require, on, type, problem, a, nullptr, c);
}

}  // namespace gantry::blas
