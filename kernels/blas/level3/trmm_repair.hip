#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/blas/level3/blas_gemm.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int repairing_threads = 256;

/// Each thread has one element of C.
template <class T>
__global__ void __launch_bounds__(repairing_threads) repair_trmm(const blas_gemm problem) {
  const std::int64_t own = index_along_yz() * repairing_threads + threadIdx.x, i = own % problem.m, j = own / problem.m;
  if (j >= problem.n) return;
  wait_and_allow_next_launch();
  T& result = matrix_in_batch<T>(problem.c, blockIdx.x)(i, j);
  if (!std::isnan(sum_of_magnitudes(result))) return;

  const auto& [a, b] = std::pair{problem.a, problem.b};
  const std::int64_t first = a.nonzero == triangle::upper ? i : b.nonzero == triangle::lower ? j : 0;
  const std::int64_t end = a.nonzero == triangle::lower ? i + 1 : b.nonzero == triangle::upper ? j + 1 : problem.k;
  const matrix_in_batch<T> in_a(a.values, blockIdx.x), in_b(b.values, blockIdx.x);
  long_sum<T> total{};
  const auto is_lost = [](T x) {
    return std::isnan(real_part(x)) && (!is_complex_number<T> || std::isnan(imaginary_part(x)));
  };
  for (std::int64_t l = first; l < end && !is_lost(total.sum); ++l) {
    const T left = conjugate_if(a.conjugates, in_a(i, l));
    const T right = conjugate_if(b.conjugates, in_b(l, j));
    total.add(a.nonzero != triangle::both ? scaled(left, right) : scaled(right, left));
  }
  result = scaled(problem.alpha.get<T>(), total.sum);
}

planned_launch<blas_gemm> plan_triangle_repair(const blas_gemm& shape) {
  return {blocks_along_yz(divide_up(shape.m * shape.n, repairing_threads), block(repairing_threads), shape.batch_count),
          with_number(shape.c.type, []<class T>(T) { return repair_trmm<T>; })};
}

}  // namespace gantry::detail
