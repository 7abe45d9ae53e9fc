// A block works on one column at a time. Each thread keeps to the same rows, so only the sums need a barrier.
#include "kernels/blas/solvers/householder.hpp"

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int reflecting_threads = 512;

template <class Use>
__device__ __forceinline__ void for_own_rows(std::int64_t first, std::int64_t end, Use use) {
  const std::int64_t start = first - first % blockDim.x + threadIdx.x;
#pragma unroll 4
  for (std::int64_t i = start < first ? start + blockDim.x : start; i < end; i += blockDim.x) use(i);
}

template <class T, class Term>
__device__ __forceinline__ T sum_over_rows(std::int64_t first, std::int64_t end, Term term) {
  long_sum<T> own{};
  for_own_rows(first, end, [&](std::int64_t i) { own.add(term(i)); });
  return reduce_across_team(own.sum, T{}, [](T a, T b) { return a + b; });
}

/// Applies reflection j to one column of C.
template <class T>
__device__ __forceinline__ void reflect(matrix_in_batch<T> v, std::int64_t j, std::int64_t rows, T tau, bool conjugates,
                                        matrix_in_batch<T> c, std::int64_t column) {
  if (tau == T{}) return;
  const auto element = [&](std::int64_t i) { return i == j ? number<T>(1) : conjugate_if(conjugates, v(i, j)); };
  const T share =
      tau * sum_over_rows<T>(j, rows, [&](std::int64_t i) { return conjugate_if(true, element(i)) * c(i, column); });
  for_own_rows(j, rows, [&](std::int64_t i) { c(i, column) -= share * element(i); });
}

/// Makes the reflection that leaves only a real number on the diagonal of column j, and returns its tau. It works on
/// the column over its largest part, so that no square overflows or underflows.
template <class T>
__device__ __forceinline__ T make_reflection(matrix_in_batch<T> a, std::int64_t j, std::int64_t rows) {
  using real = real_of<T>;
  const auto larger = [](real x, real y) { return x > y || std::isnan(x) ? x : y; };
  const auto size_of = [&](T x) { return larger(std::fabs(real_part(x)), std::fabs(imaginary_part(x))); };
  block_sync();
  const T diagonal = a(j, j);
  real below = 0;
  for_own_rows(j + 1, rows, [&](std::int64_t i) { below = larger(below, size_of(a(i, j))); });
  below = reduce_across_team(below, real{}, larger);
  if (below == 0 && imaginary_part(diagonal) == 0) return {};

  const real scale = larger(below, size_of(diagonal));
  const real squares = sum_over_rows<real>(j, rows, [&](std::int64_t i) {
    const T x = a(i, j) / scale;
    return real_part(x * conjugate_if(true, x));
  });
  const real beta = -std::copysign(std::sqrt(squares), real_part(diagonal));
  const T step = diagonal / scale - number<T>(beta);
  block_sync();
  for_own_rows(j, rows,
               [&](std::int64_t i) { a(i, j) = i == j ? number<T>(beta * scale) : quotient(a(i, j) / scale, step); });
  return -step / beta;
}

/// A block takes a batch.
template <class T>
__global__ void __launch_bounds__(reflecting_threads) make_reflections(const reflectors problem) {
  const std::int64_t batch = index_along_yz();
  if (batch >= problem.batch_count) return;
  wait_and_allow_next_launch();
  const matrix_in_batch<T> a(problem.v, batch);
  for (std::int64_t j = problem.first; j < problem.end; ++j) {
    const T tau = make_reflection(a, j, problem.rows);
    if (threadIdx.x == 0) matrix_in_batch<T>(problem.tau, batch)(j) = tau;
    for (std::int64_t column = j + 1; column < problem.end; ++column)
      reflect(a, j, problem.rows, conjugate_if(true, tau), false, a, column);
  }
}

/// A block takes one column of one batch, which stays in its cache from one reflection to the next.
template <class T>
__global__ void __launch_bounds__(reflecting_threads) apply_reflections(const reflections problem) {
  const reflectors& of = problem.of;
  const std::int64_t batch = index_along_yz() / problem.columns, column = index_along_yz() % problem.columns;
  if (batch >= of.batch_count) return;
  wait_and_allow_next_launch();
  const matrix_in_batch<T> v(of.v, batch), taus(of.tau, batch), c(problem.c, batch);
  for (std::int64_t step = 0; step < of.end - of.first; ++step) {
    const std::int64_t j = problem.is_adjoint ? of.first + step : of.end - 1 - step;
    reflect(v, j, of.rows, conjugate_if(problem.is_adjoint != problem.conjugates, taus(j)), problem.conjugates, c,
            column);
  }
}

namespace {

config blocks_for_columns(std::int64_t count, const reflectors& of) {
  const std::int64_t threads = round_up(divide_up(of.rows - of.first, 4), capabilities().warp_size);
  return blocks_along_yz(count, block(std::min<std::int64_t>(threads, reflecting_threads)));
}

}  // namespace

planned_launch<reflectors> plan_launch(const reflectors& shape) {
  return {blocks_for_columns(shape.batch_count, shape),
          with_number(shape.v.type, []<class T>(T) { return make_reflections<T>; })};
}

planned_launch<reflections> plan_launch(const reflections& shape) {
  return {blocks_for_columns(shape.of.batch_count * shape.columns, shape.of),
          with_number(shape.c.type, []<class T>(T) { return apply_reflections<T>; })};
}

}  // namespace gantry::detail
