/// \file
/// Element-wise operations on matrices. C is m by n. It may be the same memory as an input that is not transposed and
/// has the same leading dimension.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

/// C = alpha op(A) + beta op(B)
void geam(const batch& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n, scalar alpha, input a,
          std::int64_t lda, scalar beta, input b, std::int64_t ldb, output c, std::int64_t ldc);

/// C = diag(x) A, or on the right A diag(x).
void dgmm(const batch& on, side side, std::int64_t m, std::int64_t n, input a, std::int64_t lda, input x,
          std::int64_t incx, output c, std::int64_t ldc);

}  // namespace gantry::blas
