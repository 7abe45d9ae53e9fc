/// \file
/// Multiplies by a triangular matrix, or solves its system. As in Netlib, nothing checks that the matrix is not
/// singular.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

struct triangular_vector_attributes {
  data_type type = data_type::undef;
  fill uplo = fill::lower;
  op transpose = op::none;
  diagonal diag = diagonal::non_unit;
  std::int64_t n = 0;
  std::int64_t lda = 0;  ///< Packed storage does not use it.
  std::int64_t incx = 1;
  blas::storage storage = storage::full;
  std::int64_t k = 0;  ///< In banded storage, this counts the diagonals beside the main one.
  blas::batches batches;
};

template <class As>
struct triangular_vector_operands {
  typename As::input a;
  typename As::output x;
  static constexpr std::array names{"a", "x"};
};

/// x = op(A) x. Its workspace holds a copy of x.
struct trmv_op : routine<triangular_vector_attributes, triangular_vector_operands> {
  static constexpr const char* name = "trmv";
};
using trmv_plan = plan<trmv_op>;

/// x = op(A)^-1 x, in one cooperative launch.
struct trsv_op : routine<triangular_vector_attributes, triangular_vector_operands> {
  static constexpr const char* name = "trsv";
};
using trsv_plan = plan<trsv_op>;

void trmv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input a, std::int64_t lda, output x,
          std::int64_t incx);
void trsv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input a, std::int64_t lda, output x,
          std::int64_t incx);

void tbmv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, std::int64_t k, input a,
          std::int64_t lda, output x, std::int64_t incx);
void tbsv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, std::int64_t k, input a,
          std::int64_t lda, output x, std::int64_t incx);

void tpmv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input a, output x,
          std::int64_t incx);
void tpsv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input a, output x,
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
  blas::batches batches;
};

template <class As>
struct trmm_operands {
  scalar alpha;
  typename As::input a, b;
  typename As::output c;
  static constexpr std::array names{"alpha", "a", "b", "c"};
};

/// Its workspace holds copies of A and of B, and so C may be B.
struct trmm_op : routine<trmm_attributes, trmm_operands> {
  static constexpr const char* name = "trmm";
};
using trmm_plan = plan<trmm_op>;

void trmm(const batch& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m, std::int64_t n,
          scalar alpha, input a, std::int64_t lda, input b, std::int64_t ldb, output c, std::int64_t ldc);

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
};

template <class As>
struct trsm_operands {
  scalar alpha;
  typename As::input a;
  typename As::output b;
  static constexpr std::array names{"alpha", "a", "b"};
};

struct trsm_op : routine<trsm_attributes, trsm_operands> {
  static constexpr const char* name = "trsm";
};
using trsm_plan = plan<trsm_op>;

void trsm(const batch& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m, std::int64_t n,
          scalar alpha, input a, std::int64_t lda, output b, std::int64_t ldb);

void trsm_batched(const context& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m, std::int64_t n,
                  scalar alpha, input_pointers a, std::int64_t lda, output_pointers b, std::int64_t ldb,
                  std::int64_t batch_count);

void trsm_strided_batched(const context& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m,
                          std::int64_t n, scalar alpha, input_pointer a, std::int64_t lda, std::int64_t stride_a,
                          output_pointer b, std::int64_t ldb, std::int64_t stride_b, std::int64_t batch_count);

}  // namespace gantry::blas
