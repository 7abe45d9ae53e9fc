/// \file
/// General matrix-vector multiplication.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

struct gemv_attributes {
  data_type type = data_type::undef;
  op transpose = op::none;
  std::int64_t m = 0, n = 0;
  std::int64_t lda = 0;
  std::int64_t incx = 1, incy = 1;
  blas::batches batches;
};

/// Computes y = alpha op(A) x + beta y, where A is m by n.
struct gemv_op : routine<gemv_attributes, matrix_vector_operands> {
  static constexpr const char* name = "gemv";
};
using gemv_plan = plan<gemv_op>;

void gemv(const batch& on, op transpose, std::int64_t m, std::int64_t n, scalar alpha, input a, std::int64_t lda,
          input x, std::int64_t incx, scalar beta, output y, std::int64_t incy);

void gemv_batched(const context& on, op transpose, std::int64_t m, std::int64_t n, scalar alpha, input_pointers a,
                  std::int64_t lda, input_pointers x, std::int64_t incx, scalar beta, output_pointers y,
                  std::int64_t incy, std::int64_t batch_count);

void gemv_strided_batched(const context& on, op transpose, std::int64_t m, std::int64_t n, scalar alpha,
                          input_pointer a, std::int64_t lda, std::int64_t stride_a, input_pointer x, std::int64_t incx,
                          std::int64_t stride_x, scalar beta, output_pointer y, std::int64_t incy,
                          std::int64_t stride_y, std::int64_t batch_count);

/// A is a band, with kl diagonals below its main one and ku above.
void gbmv(const batch& on, op transpose, std::int64_t m, std::int64_t n, std::int64_t kl, std::int64_t ku, scalar alpha,
          input a, std::int64_t lda, input x, std::int64_t incx, scalar beta, output y, std::int64_t incy);

}  // namespace gantry::blas
