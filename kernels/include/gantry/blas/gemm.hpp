/// \file
/// General matrix multiplication.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

struct gemm_attributes {
  data_type type = data_type::undef;
  op transpose_a = op::none;
  op transpose_b = op::none;
  std::int64_t m = 0, n = 0, k = 0;
  std::int64_t lda = 0, ldb = 0, ldc = 0;
  blas::batches batches;

  /// Set this if C's type differs from that of A and B. It may be f32 beside 16-bit floats, or s32 beside s8, where
  /// alpha and beta are s32 too.
  data_type c_type = data_type::undef;
};

/// Computes C = alpha op(A) op(B) + beta C, where C is m by n and the sum runs over k.
struct gemm_op : routine<gemm_attributes, matrix_operands> {
  static constexpr const char* name = "gemm";
};
using gemm_plan = plan<gemm_op>;

void gemm(const batch& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n, std::int64_t k, scalar alpha,
          input a, std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc);

void gemm_batched(const context& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n, std::int64_t k,
                  scalar alpha, input_pointers a, std::int64_t lda, input_pointers b, std::int64_t ldb, scalar beta,
                  output_pointers c, std::int64_t ldc, std::int64_t batch_count);

void gemm_strided_batched(const context& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n,
                          std::int64_t k, scalar alpha, input_pointer a, std::int64_t lda, std::int64_t stride_a,
                          input_pointer b, std::int64_t ldb, std::int64_t stride_b, scalar beta, output_pointer c,
                          std::int64_t ldc, std::int64_t stride_c, std::int64_t batch_count);

}  // namespace gantry::blas
