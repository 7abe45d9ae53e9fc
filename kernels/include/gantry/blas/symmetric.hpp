/// \file
/// Products with a symmetric or a Hermitian matrix, of which one triangle is stored. A Hermitian diagonal counts as
/// real, whatever is stored there.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

/// y = alpha A x + beta y
struct symv_attributes {
  data_type type = data_type::undef;
  fill uplo = fill::lower;
  std::int64_t n = 0;
  std::int64_t lda = 0;  ///< Packed storage does not use it.
  std::int64_t incx = 1, incy = 1;
  bool is_hermitian = false;
  blas::storage storage = storage::full;
  std::int64_t k = 0;  ///< In banded storage, this counts the diagonals beside the main one.
  blas::batches batches;
};

/// For a large matrix that is no band, its workspace holds about n n / 128 elements.
struct symv_op : routine<symv_attributes, matrix_vector_operands> {
  static constexpr const char* name = "symv";
};
using symv_plan = plan<symv_op>;

void symv(const batch& on, fill uplo, std::int64_t n, scalar alpha, input a, std::int64_t lda, input x,
          std::int64_t incx, scalar beta, output y, std::int64_t incy);
void hemv(const batch& on, fill uplo, std::int64_t n, scalar alpha, input a, std::int64_t lda, input x,
          std::int64_t incx, scalar beta, output y, std::int64_t incy);

void sbmv(const batch& on, fill uplo, std::int64_t n, std::int64_t k, scalar alpha, input a, std::int64_t lda, input x,
          std::int64_t incx, scalar beta, output y, std::int64_t incy);
void hbmv(const batch& on, fill uplo, std::int64_t n, std::int64_t k, scalar alpha, input a, std::int64_t lda, input x,
          std::int64_t incx, scalar beta, output y, std::int64_t incy);

void spmv(const batch& on, fill uplo, std::int64_t n, scalar alpha, input a, input x, std::int64_t incx, scalar beta,
          output y, std::int64_t incy);
void hpmv(const batch& on, fill uplo, std::int64_t n, scalar alpha, input a, input x, std::int64_t incx, scalar beta,
          output y, std::int64_t incy);

/// C = alpha A B + beta C, or on the right alpha B A + beta C, where C is m by n.
struct symm_attributes {
  data_type type = data_type::undef;
  blas::side side = side::left;
  fill uplo = fill::lower;
  std::int64_t m = 0, n = 0;
  std::int64_t lda = 0, ldb = 0, ldc = 0;
  bool is_hermitian = false;
  blas::batches batches;
};

/// Its workspace holds all of A.
struct symm_op : routine<symm_attributes, matrix_operands> {
  static constexpr const char* name = "symm";
};
using symm_plan = plan<symm_op>;

void symm(const batch& on, side side, fill uplo, std::int64_t m, std::int64_t n, scalar alpha, input a,
          std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc);
void hemm(const batch& on, side side, fill uplo, std::int64_t m, std::int64_t n, scalar alpha, input a,
          std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc);

}  // namespace gantry::blas
