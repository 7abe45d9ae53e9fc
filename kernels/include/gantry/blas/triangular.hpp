// Products with a triangular matrix, and solutions of its systems. As in Netlib, nothing checks that it is regular.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

struct triangular_vector_attributes {
  data_type type = data_type::undef;
  fill uplo = fill::lower;
  op transpose = op::none;
  diagonal diag = diagonal::non_unit;
  std::int64_t n = 0;
  std::int64_t lda = 0;  ///< Not for packed storage.
  std::int64_t incx = 1;
  blas::storage storage = storage::full;
  std::int64_t k = 0;  ///< A band's diagonals beside the main one.

  friend bool operator==(const triangular_vector_attributes&, const triangular_vector_attributes&) = default;
};

/// x = op(A) x. Its workspace holds a copy of x.
class trmv_plan : public plan {
 public:
  using attributes_type = triangular_vector_attributes;

  explicit trmv_plan(const triangular_vector_attributes& attributes);

  void run(const context& on, input_pointer a, output_pointer x) const;
};

/// x = op(A)^-1 x, in one cooperative launch.
class trsv_plan : public plan {
 public:
  using attributes_type = triangular_vector_attributes;

  explicit trsv_plan(const triangular_vector_attributes& attributes);

  void run(const context& on, input_pointer a, output_pointer x) const;
};

void trmv(const context& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input_pointer a, std::int64_t lda,
          output_pointer x, std::int64_t incx);
void trsv(const context& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input_pointer a, std::int64_t lda,
          output_pointer x, std::int64_t incx);

void tbmv(const context& on, fill uplo, op transpose, diagonal diag, std::int64_t n, std::int64_t k, input_pointer a,
          std::int64_t lda, output_pointer x, std::int64_t incx);
void tbsv(const context& on, fill uplo, op transpose, diagonal diag, std::int64_t n, std::int64_t k, input_pointer a,
          std::int64_t lda, output_pointer x, std::int64_t incx);

void tpmv(const context& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input_pointer a, output_pointer x,
          std::int64_t incx);
void tpsv(const context& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input_pointer a, output_pointer x,
          std::int64_t incx);

/// C = alpha op(A) B, or on the right alpha B op(A), where B and C are m by n.
struct trmm_attributes {
  data_type type = data_type::undef;
  blas::side side = side::left;
  fill uplo = fill::lower;
  op transpose = op::none;
  diagonal diag = diagonal::non_unit;
  std::int64_t m = 0, n = 0;
  std::int64_t lda = 0, ldb = 0, ldc = 0;

  friend bool operator==(const trmm_attributes&, const trmm_attributes&) = default;
};

/// Its workspace holds copies of A and of B, and so C may be B.
class trmm_plan : public plan {
 public:
  using attributes_type = trmm_attributes;

  explicit trmm_plan(const trmm_attributes& attributes);

  void run(const context& on, scalar alpha, input_pointer a, input_pointer b, output_pointer c) const;
};

void trmm(const context& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m, std::int64_t n,
          scalar alpha, input_pointer a, std::int64_t lda, input_pointer b, std::int64_t ldb, output_pointer c,
          std::int64_t ldc);

/// B = alpha op(A)^-1 B, or on the right alpha B op(A)^-1, where B is m by n.
struct trsm_attributes {
  data_type type = data_type::undef;
  blas::side side = side::left;
  fill uplo = fill::lower;
  op transpose = op::none;
  diagonal diag = diagonal::non_unit;
  std::int64_t m = 0, n = 0;
  std::int64_t lda = 0, ldb = 0;
  blas::batches batches;

  friend bool operator==(const trsm_attributes&, const trsm_attributes&) = default;
};

class trsm_plan : public plan {
 public:
  using attributes_type = trsm_attributes;

  explicit trsm_plan(const trsm_attributes& attributes);

  void run(const context& on, scalar alpha, input_pointer a, output_pointer b) const;
  void run_batched(const context& on, scalar alpha, input_pointers a, output_pointers b) const;
};

void trsm(const context& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m, std::int64_t n,
          scalar alpha, input_pointer a, std::int64_t lda, output_pointer b, std::int64_t ldb);

void trsm_batched(const context& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m, std::int64_t n,
                  scalar alpha, input_pointers a, std::int64_t lda, output_pointers b, std::int64_t ldb,
                  std::int64_t batch_count);

void trsm_strided_batched(const context& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m,
                          std::int64_t n, scalar alpha, input_pointer a, std::int64_t lda, std::int64_t stride_a,
                          output_pointer b, std::int64_t ldb, std::int64_t stride_b, std::int64_t batch_count);

}  // namespace gantry::blas
