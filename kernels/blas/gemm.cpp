#include <gantry/blas/gemm.hpp>
#include <gantry/launch/scopes.hpp>

#include "kernels/blas/operands.hpp"
#include "kernels/product/product_plan.hpp"

namespace gantry::detail {
namespace {

constexpr checks require{"gemm"};

product_operand checked_operand(const char* field, data_type type, std::int64_t stride, std::int64_t lines,
                                std::int64_t k, bool is_along_k) {
  check_leading_dimension(require, field, stride, is_along_k ? k : lines, is_along_k ? lines : k);
  return {lines, {.type = type, .row_stride = is_along_k ? stride : 1, .column_stride = is_along_k ? 1 : stride}};
}

/// A product's rows are contiguous, and C's columns are. So it is C transposed: B is on the left, and A on the right.
class gemm_state final : public plan_state {
 public:
  explicit gemm_state(const blas::gemm_attributes& given) {
    require.type("type", given.type, working_types);
    const bool transposes_a = checked_transpose(require, "transpose_a", given.transpose_a);
    const bool transposes_b = checked_transpose(require, "transpose_b", given.transpose_b);
    require.size("m", given.m);
    require.size("n", given.n);
    require.size("k", given.k);
    shape_.right = checked_operand("lda", given.type, given.lda, given.m, given.k, transposes_a);
    shape_.left = checked_operand("ldb", given.type, given.ldb, given.n, given.k, !transposes_b);
    check_leading_dimension(require, "ldc", given.ldc, given.m, given.n);
    shape_.output = {.type = given.type, .row_stride = given.ldc, .column_stride = 1};
    if (given.m == 0 || given.n == 0) return;

    const product_plan scaling(require, shape_);
    shape_.k = given.k;
    plans_ = {scaling, product_plan(require, shape_)};
  }

  void run(const context& on, blas::scalar alpha, input_pointer a, input_pointer b, blas::scalar beta,
           output_pointer c) const {
    if (!plans_) return;
    product problem = shape_;
    const data_type type = problem.output.type;
    problem.alpha = problem.k == 0 ? coefficient{} : checked_coefficient(require, "alpha", alpha);
    problem.beta = checked_coefficient(require, "beta", beta);
    if (problem.alpha.is_known_zero()) {
      problem.k = 0;
    } else {
      problem.right.values.data = const_cast<void*>(require.pointer("a", a, type));
      problem.left.values.data = const_cast<void*>(require.pointer("b", b, type));
    }
    problem.output.data = require.pointer("c", c, type);
    (problem.k == 0 ? plans_->beta_alone : plans_->whole).run(on, problem);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override {
    return plans_ ? plans_->whole.workspace_bytes() : 0;
  }

  [[nodiscard]] std::vector<launch_report> launches() const override {
    return plans_ ? plans_->whole.launches() : std::vector<launch_report>();
  }

 private:
  struct plans {
    product_plan beta_alone, whole;
  };

  product shape_;
  std::optional<plans> plans_;
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

gemm_plan::gemm_plan(const gemm_attributes& attributes) : plan(std::make_shared<detail::gemm_state>(attributes)) {}

void gemm_plan::run(const context& on, scalar alpha, input_pointer a, input_pointer b, scalar beta,
                    output_pointer c) const {
  state<detail::gemm_state>().run(on, alpha, a, b, beta, c);
}

void gemm(const context& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n, std::int64_t k,
          scalar alpha, input_pointer a, std::int64_t lda, input_pointer b, std::int64_t ldb, scalar beta,
          output_pointer c, std::int64_t ldc) {
  const scoped_device on_device(on.stream().device());
  gemm_plan({detail::first_type_among(a, b, c), transpose_a, transpose_b, m, n, k, lda, ldb, ldc})
      .run(on, alpha, a, b, beta, c);
}

}  // namespace gantry::blas
