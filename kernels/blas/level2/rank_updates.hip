// Level 2's updates of rank 1 and 2, on a matrix in any storage.
#include <gantry/blas/rank_updates.hpp>

#include "kernels/arch/common/predicated.hpp"
#include "kernels/blas/checks.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

constexpr int rank_rows = 64, rank_threads_across = 4, rank_passes = 8,
              rank_columns = rank_threads_across * rank_passes;

/// A += alpha x y', and for rank 2 also the transpose of that.
struct rank_update {
  stored_matrix a;
  bool conjugates, has_rank_2;
  vector_operand x, y;
  coefficient alpha;
};

template <class T>
__global__ void __launch_bounds__(rank_rows* rank_threads_across) update_matrix(const rank_update problem) {
  const stored_matrix a = problem.a.in_batch(blockIdx.x, type_of_number<T>);
  const vector_operand x = problem.x.in_batch(blockIdx.x, type_of_number<T>),
                       y = problem.y.in_batch(blockIdx.x, type_of_number<T>);
  const std::int64_t down = divide_up(a.rows, rank_rows), i = index_along_yz() % down * rank_rows + threadIdx.x;
  const std::int64_t first_column = index_along_yz() / down * rank_columns + threadIdx.y * rank_passes;
  wait_and_allow_next_launch();
  const T alpha = problem.alpha.get<T>();
  if (i >= a.rows || alpha == T{}) return;

  const auto old = run_of<T, rank_passes>([&](int pass) {
    return load_if(a.holds(i, first_column + pass),
                   static_cast<const T*>(a.data) + a.start_of(first_column + pass) + i);
  });
  const T of_x = scaled(alpha, x.at<T>(i));
  const T of_y = problem.has_rank_2 ? scaled(conjugate_if(problem.conjugates, alpha), y.at<T>(i)) : T{};
#pragma unroll
  for (int pass = 0; pass < rank_passes; ++pass) {
    const std::int64_t j = first_column + pass;
    if (!a.holds(i, j)) continue;
    T sum = old[pass] + of_x * conjugate_if(problem.conjugates, y.at<T>(j));
    if (problem.has_rank_2) sum += of_y * conjugate_if(problem.conjugates, x.at<T>(j));
    a.place<T>(i, j) = a.meaning_of(sum, i == j);
  }
}

namespace {

struct update_arguments {
  blas::scalar alpha;
  batched_pointer x;
  std::int64_t incx;
  batched_pointer y;
  std::int64_t incy;
  batched_pointer a;
  std::int64_t lda;
};

/// Netlib checks the leading dimension last, so `make_matrix` is called after the increments have been checked.
template <class MakeMatrix>
void update(const blas_checks& require, const blas::batch& on, rank_update problem, std::int64_t m, std::int64_t n,
            const update_arguments& given, MakeMatrix make_matrix) {
  const data_type type = first_type_among(given.x, given.y, given.a);
  require.type("type", type, blas_types);
  require.size("n", n);
  problem.x.steps = require.nonzero_steps("incx", given.incx, m);
  problem.y.steps = require.nonzero_steps("incy", given.incy, n);
  problem.a = make_matrix();
  const std::int64_t count = on.count();
  problem.x.batches = require.steps_of("stride_x", given.x, count);
  problem.y.batches = require.steps_of("stride_y", given.y, count);
  problem.a.batches = require.steps_of("stride_a", given.a, count);
  if (m == 0 || n == 0 || count == 0) return;

  const bool is_alpha_real = problem.a.kind == structure::hermitian && !problem.has_rank_2;
  problem.alpha = require.scalar("alpha", given.alpha, is_alpha_real ? real_type_of(type) : type);
  if (problem.alpha.is_known_to_be(0)) return;
  require.bind("x", given.x, type, problem.x);
  require.bind("y", given.y, type, problem.y);
  require.bind("a", given.a, type, problem.a);
  check_operands_apart(require,
                       {memory_of("a", type, problem.a, count).written(), memory_of("x", type, problem.x, m, count),
                        memory_of("y", type, problem.y, n, count), memory_of("alpha", problem.alpha)});
  const std::int64_t blocks = divide_up(m, rank_rows) * divide_up(n, rank_columns);
  launch_now(on, blocks_along_yz(blocks, block(rank_rows, rank_threads_across), count),
             with_number(type, []<class T>(T) { return update_matrix<T>; }), problem);
}

void update_all(const char* name, bool conjugates, const blas::batch& on, std::int64_t m, std::int64_t n,
                const update_arguments& given) {
  const blas_checks require{name};
  require.size("m", m);
  update(require, on, {.conjugates = conjugates}, m, n, given, [&] { return require.full("lda", m, n, given.lda); });
}

void update_triangle(const char* name, structure kind, blas::storage storage, int rank, const blas::batch& on,
                     blas::fill uplo, std::int64_t n, const update_arguments& given) {
  const blas_checks require{name};
  const bool is_upper = require.is_upper(uplo);
  update(require, on, {.conjugates = kind == structure::hermitian, .has_rank_2 = rank == 2}, n, n, given, [&] {
    stored_matrix a = require.one_triangle(storage, is_upper, n, 0, given.lda);
    a.kind = kind;
    return a;
  });
}

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

using detail::structure, detail::update_triangle;

void ger(const batch& on, std::int64_t m, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
         std::int64_t incy, output a, std::int64_t lda) {
  detail::update_all("ger", false, on, m, n, {alpha, x, incx, y, incy, a, lda});
}

void gerc(const batch& on, std::int64_t m, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
          std::int64_t incy, output a, std::int64_t lda) {
  detail::update_all("gerc", true, on, m, n, {alpha, x, incx, y, incy, a, lda});
}

void syr(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, output a,
         std::int64_t lda) {
  update_triangle("syr", structure::symmetric, storage::full, 1, on, uplo, n, {alpha, x, incx, x, incx, a, lda});
}

void her(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, output a,
         std::int64_t lda) {
  update_triangle("her", structure::hermitian, storage::full, 1, on, uplo, n, {alpha, x, incx, x, incx, a, lda});
}

void spr(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, output a) {
  update_triangle("spr", structure::symmetric, storage::packed, 1, on, uplo, n, {alpha, x, incx, x, incx, a});
}

void hpr(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, output a) {
  update_triangle("hpr", structure::hermitian, storage::packed, 1, on, uplo, n, {alpha, x, incx, x, incx, a});
}

void syr2(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
          std::int64_t incy, output a, std::int64_t lda) {
  update_triangle("syr2", structure::symmetric, storage::full, 2, on, uplo, n, {alpha, x, incx, y, incy, a, lda});
}

void her2(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
          std::int64_t incy, output a, std::int64_t lda) {
  update_triangle("her2", structure::hermitian, storage::full, 2, on, uplo, n, {alpha, x, incx, y, incy, a, lda});
}

void spr2(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
          std::int64_t incy, output a) {
  update_triangle("spr2", structure::symmetric, storage::packed, 2, on, uplo, n, {alpha, x, incx, y, incy, a});
}

void hpr2(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
          std::int64_t incy, output a) {
  update_triangle("hpr2", structure::hermitian, storage::packed, 2, on, uplo, n, {alpha, x, incx, y, incy, a});
}

}  // namespace gantry::blas
