// y = alpha op(A) x + beta y, where A is m by n.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

struct gemv_attributes {
  data_type type = data_type::undef;
  op transpose = op::none;
  std::int64_t m = 0, n = 0;
  std::int64_t lda = 0;
  std::int64_t incx = 1, incy = 1;
};

class gemv_plan : public plan {
 public:
  explicit gemv_plan(const gemv_attributes& attributes);

  void run(const context& on, scalar alpha, input_pointer a, input_pointer x, scalar beta, output_pointer y) const;
};

/// Plans for the stream's device, and runs.
void gemv(const context& on, op transpose, std::int64_t m, std::int64_t n, scalar alpha, input_pointer a,
          std::int64_t lda, input_pointer x, std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy);

}  // namespace gantry::blas
