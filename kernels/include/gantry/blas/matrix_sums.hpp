/// \file
/// Element-wise operations on matrices. C is m by n. It may be the same memory as an input that is not transposed and
/// has the same leading dimension.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

/// C = alpha op(A) + beta op(B)
void geam(const context& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n, scalar alpha,
          input_pointer a, std::int64_t lda, scalar beta, input_pointer b, std::int64_t ldb, output_pointer c,
          std::int64_t ldc);

/// C = diag(x) A, or on the right A diag(x).
void dgmm(const context& on, side side, std::int64_t m, std::int64_t n, input_pointer a, std::int64_t lda,
          input_pointer x, std::int64_t incx, output_pointer c, std::int64_t ldc);

}  // namespace gantry::blas
