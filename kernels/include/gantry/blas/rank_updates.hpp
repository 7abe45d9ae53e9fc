/// \file
/// Updates of low rank. Below, ' is the transpose or, in gerc and the Hermitian routines, the conjugate transpose. The
/// Hermitian routines leave a real diagonal. Their factors must be real wherever the result would otherwise not be
/// Hermitian.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

// A += alpha x y', where A is m by n. On complex numbers ger is Netlib's geru.

void ger(const batch& on, std::int64_t m, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
         std::int64_t incy, output a, std::int64_t lda);
void gerc(const batch& on, std::int64_t m, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
          std::int64_t incy, output a, std::int64_t lda);

// These compute A += alpha x x' in one triangle, in full storage and in packed storage.

void syr(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, output a,
         std::int64_t lda);
void her(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, output a,
         std::int64_t lda);
void spr(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, output a);
void hpr(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, output a);

// These compute A += alpha x y' + (alpha x y')' in the same way.

void syr2(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
          std::int64_t incy, output a, std::int64_t lda);
void her2(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
          std::int64_t incy, output a, std::int64_t lda);
void spr2(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
          std::int64_t incy, output a);
void hpr2(const batch& on, fill uplo, std::int64_t n, scalar alpha, input x, std::int64_t incx, input y,
          std::int64_t incy, output a);

/// One triangle of C = alpha op(A) op(A)' + beta C, where C is n by n and the sum runs over k.
struct syrk_attributes {
  data_type type = data_type::undef;
  fill uplo = fill::lower;
  op transpose = op::none;
  std::int64_t n = 0, k = 0;
  std::int64_t lda = 0, ldb = 0, ldc = 0;
  bool is_hermitian = false;
  bool has_b = false;            ///< If so, it computes alpha op(A) op(B)' + (alpha op(A) op(B)')' + beta C.
  bool omits_transpose = false;  ///< With `has_b`, this leaves the second term out, as syrkx and herkx do.
  blas::batches batches;
};

/// Without `has_b`, b is null.
struct syrk_op : routine<syrk_attributes, matrix_operands> {
  static constexpr const char* name = "syrk";
};
using syrk_plan = plan<syrk_op>;

void syrk(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
          std::int64_t lda, scalar beta, output c, std::int64_t ldc);
void herk(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
          std::int64_t lda, scalar beta, output c, std::int64_t ldc);

void syr2k(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
           std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc);
void her2k(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
           std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc);

// These compute one triangle of C = alpha op(A) op(B)' + beta C, for a product that the caller knows to be symmetric or
// Hermitian.

void syrkx(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
           std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc);
void herkx(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
           std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc);

}  // namespace gantry::blas
