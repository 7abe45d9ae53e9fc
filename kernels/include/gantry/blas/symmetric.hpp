// Products with a symmetric or a Hermitian matrix, of which one triangle is stored. A Hermitian diagonal counts as
// real, whatever is stored there.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

/// y = alpha A x + beta y
struct symv_attributes {
  data_type type = data_type::undef;
  fill uplo = fill::lower;
  std::int64_t n = 0;
  std::int64_t lda = 0;  ///< Not for packed storage.
  std::int64_t incx = 1, incy = 1;
  bool is_hermitian = false;
  blas::storage storage = storage::full;
  std::int64_t k = 0;  ///< A band's diagonals beside the main one.

  friend bool operator==(const symv_attributes&, const symv_attributes&) = default;
};

/// For a large matrix that is no band, its workspace holds about n n / 128 elements.
class symv_plan : public plan {
 public:
  using attributes_type = symv_attributes;

  explicit symv_plan(const symv_attributes& attributes);

  void run(const context& on, scalar alpha, input_pointer a, input_pointer x, scalar beta, output_pointer y) const;
};

void symv(const context& on, fill uplo, std::int64_t n, scalar alpha, input_pointer a, std::int64_t lda,
          input_pointer x, std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy);
void hemv(const context& on, fill uplo, std::int64_t n, scalar alpha, input_pointer a, std::int64_t lda,
          input_pointer x, std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy);

void sbmv(const context& on, fill uplo, std::int64_t n, std::int64_t k, scalar alpha, input_pointer a, std::int64_t lda,
          input_pointer x, std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy);
void hbmv(const context& on, fill uplo, std::int64_t n, std::int64_t k, scalar alpha, input_pointer a, std::int64_t lda,
          input_pointer x, std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy);

void spmv(const context& on, fill uplo, std::int64_t n, scalar alpha, input_pointer a, input_pointer x,
          std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy);
void hpmv(const context& on, fill uplo, std::int64_t n, scalar alpha, input_pointer a, input_pointer x,
          std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy);

/// C = alpha A B + beta C, or on the right alpha B A + beta C, where C is m by n.
struct symm_attributes {
  data_type type = data_type::undef;
  blas::side side = side::left;
  fill uplo = fill::lower;
  std::int64_t m = 0, n = 0;
  std::int64_t lda = 0, ldb = 0, ldc = 0;
  bool is_hermitian = false;

  friend bool operator==(const symm_attributes&, const symm_attributes&) = default;
};

/// Its workspace holds all of A.
class symm_plan : public plan {
 public:
  using attributes_type = symm_attributes;

  explicit symm_plan(const symm_attributes& attributes);

  void run(const context& on, scalar alpha, input_pointer a, input_pointer b, scalar beta, output_pointer c) const;
};

void symm(const context& on, side side, fill uplo, std::int64_t m, std::int64_t n, scalar alpha, input_pointer a,
          std::int64_t lda, input_pointer b, std::int64_t ldb, scalar beta, output_pointer c, std::int64_t ldc);
void hemm(const context& on, side side, fill uplo, std::int64_t m, std::int64_t n, scalar alpha, input_pointer a,
          std::int64_t lda, input_pointer b, std::int64_t ldb, scalar beta, output_pointer c, std::int64_t ldc);

}  // namespace gantry::blas
