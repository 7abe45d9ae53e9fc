#include <gantry/blas/gemm.hpp>

#include "kernels/blas/gemm_launch.hpp"

namespace gantry::detail {
namespace {

constexpr checks require{"gemm"};

gemm_operand checked_operand(const char* field, std::int64_t stride, std::int64_t extent, std::int64_t k,
                             bool is_k_contiguous) {
  check_leading_dimension(require, field, stride, is_k_contiguous ? k : extent, is_k_contiguous ? extent : k);
  return {nullptr, extent, stride, is_k_contiguous};
}

class gemm_state final : public plan_state {
 public:
  explicit gemm_state(const blas::gemm_attributes& given) {
    require.type(given.type);
    const bool transposes_a = checked_transpose(require, "transpose_a", given.transpose_a);
    const bool transposes_b = checked_transpose(require, "transpose_b", given.transpose_b);
    require.size("m", given.m);
    require.size("n", given.n);
    require.size("k", given.k);
    shape_ = {.type = given.type,
              .k = given.k,
              .a = checked_operand("lda", given.lda, given.m, given.k, transposes_a),
              .b = checked_operand("ldb", given.ldb, given.n, given.k, !transposes_b),
              .ldc = given.ldc};
    check_leading_dimension(require, "ldc", given.ldc, given.m, given.n);
    if (given.m == 0 || given.n == 0) return;

    kernels_.general = plan_general_gemm(shape_);
    const int pack = elements_per_pack(given.type);
    if (given.k == 0 || given.lda % pack != 0 || given.ldb % pack != 0) return;
    if (given.ldc % pack == 0) kernels_.tuned = plan_wgmma_gemm(shape_);
    if (!kernels_.tuned) kernels_.tuned = plan_packed_fma_gemm(shape_);
  }

  void run(const context& on, blas::scalar alpha, input_pointer a, input_pointer b, blas::scalar beta,
           output_pointer c) const {
    if (!kernels_.has_work()) return;
    gemm_problem problem = shape_;
    problem.alpha = problem.k == 0 ? coefficient{} : checked_coefficient(require, "alpha", alpha);
    problem.beta = checked_coefficient(require, "beta", beta);
    const bool has_product = !problem.alpha.is_known_zero();
    if (has_product) {
      problem.a.data = require.pointer("a", a, problem.type);
      problem.b.data = require.pointer("b", b, problem.type);
    }
    problem.c = require.pointer("c", c, problem.type);
    kernels_.pick(has_product && are_pack_aligned(a.address, b.address, c.address)).run(on, problem);
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return kernels_.launches(); }

 private:
  gemm_problem shape_{};
  kernel_choice<gemm_launch> kernels_;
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
