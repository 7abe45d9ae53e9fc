// C = alpha op(A) op(B) + beta C, where C is m by n and the sum runs over k.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

struct gemm_attributes {
  data_type type = data_type::undef;
  op transpose_a = op::none;
  op transpose_b = op::none;
  std::int64_t m = 0, n = 0, k = 0;
  std::int64_t lda = 0, ldb = 0, ldc = 0;
};

class gemm_plan : public plan {
 public:
  explicit gemm_plan(const gemm_attributes& attributes);

  void run(const context& on, scalar alpha, input_pointer a, input_pointer b, scalar beta, output_pointer c) const;
};

/// Plans for the stream's device, and runs.
void gemm(const context& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n, std::int64_t k,
          scalar alpha, input_pointer a, std::int64_t lda, input_pointer b, std::int64_t ldb, scalar beta,
          output_pointer c, std::int64_t ldc);

}  // namespace gantry::blas
