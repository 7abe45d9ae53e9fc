#include <gantry/blas/gemm.hpp>

#include "kernels/blas/blas_product.hpp"
#include "kernels/core/plan_cache.hpp"
#include "kernels/core/scratch.hpp"

namespace gantry::detail {
namespace {

constexpr blas_checks gemm_checks = blas_checks::of_level_3("gemm");

data_type checked_c_type(const blas::gemm_attributes& given) {
  using enum data_type;
  gemm_checks.type("type", given.type, std::array{f32, f64, c32, c64, f16, bf16, s8});
  std::vector offered{given.type == s8 ? s32 : given.type};
  if (bits_of(given.type) == 16) offered.push_back(f32);
  if (given.c_type == undef) return offered[0];
  gemm_checks.type("c_type", given.c_type, offered);
  return given.c_type;
}

class gemm_state final : public plan_state {
 public:
  explicit gemm_state(const blas::gemm_attributes& given) {
    const auto& [type, op_a, op_b, m, n, k, lda, ldb, ldc, batches, asked_c_type] = given;
    const data_type c_type = checked_c_type(given);
    const bool transposes_a = gemm_checks.transposes("transpose_a", op_a);
    const bool transposes_b = gemm_checks.transposes("transpose_b", op_b);
    gemm_checks.size("m", m);
    gemm_checks.size("n", n);
    gemm_checks.size("k", k);
    gemm_checks.leading_dimension("lda", lda, transposes_a ? k : m, transposes_a ? m : k);
    gemm_checks.leading_dimension("ldb", ldb, transposes_b ? n : k, transposes_b ? k : n);
    gemm_checks.leading_dimension("ldc", ldc, m, n);
    if (!gemm_checks.has_batches(batches, {"stride_a", "stride_b", "stride_c"}, m > 0 && n > 0)) return;

    shape_ = product_of(given, c_type);
    if (is_integer(type)) check_sums_fit_s32(gemm_checks, "k", shape_.oriented());
    plan_.emplace(gemm_checks, shape_);
  }

  void run(const context& on, blas::scalar alpha, batched_pointer a, batched_pointer b, blas::scalar beta,
           batched_pointer c) const {
    if (!plan_) return;
    blas_product problem = shape_;
    const data_type type = problem.a.values.type;
    problem.alpha = problem.k == 0 ? coefficient{} : gemm_checks.scalar("alpha", alpha, type);
    problem.beta = gemm_checks.scalar("beta", beta, type);
    if (changes_nothing(problem.alpha, problem.beta)) return;
    if (!problem.alpha.is_known_to_be(0)) {
      bind(gemm_checks, "a", a, problem.a.values);
      bind(gemm_checks, "b", b, problem.b.values);
    }
    bind(gemm_checks, "c", c, problem.c);
    problem.check_overlaps(gemm_checks, workspace_memory(on, workspace_bytes()));
    plan_->run(on, problem, scratch(gemm_checks, on, workspace_bytes()).as<std::byte>());
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override { return plan_ ? plan_->workspace_bytes() : 0; }
  [[nodiscard]] std::vector<launch_report> launches() const override { return reports_of(plan_); }

 private:
  blas_product shape_;
  std::optional<blas_product_plan> plan_;
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

using detail::first_type_among, detail::plan_for;

gemm_plan::gemm_plan(const gemm_attributes& attributes) : plan(std::make_shared<detail::gemm_state>(attributes)) {}

void gemm_plan::run(const context& on, scalar alpha, input_pointer a, input_pointer b, scalar beta,
                    output_pointer c) const {
  state<detail::gemm_state>().run(on, alpha, a, b, beta, c);
}

void gemm_plan::run_batched(const context& on, scalar alpha, input_pointers a, input_pointers b, scalar beta,
                            output_pointers c) const {
  state<detail::gemm_state>().run(on, alpha, a, b, beta, c);
}

void gemm(const context& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n, std::int64_t k,
          scalar alpha, input_pointer a, std::int64_t lda, input_pointer b, std::int64_t ldb, scalar beta,
          output_pointer c, std::int64_t ldc) {
  gemm_strided_batched(on, transpose_a, transpose_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

void gemm_batched(const context& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n, std::int64_t k,
                  scalar alpha, input_pointers a, std::int64_t lda, input_pointers b, std::int64_t ldb, scalar beta,
                  output_pointers c, std::int64_t ldc, std::int64_t batch_count) {
  const batches listed{.count = batch_count, .are_pointer_arrays = true};
  plan_for<gemm_plan>(on, {first_type_among(a, b, c), transpose_a, transpose_b, m, n, k, lda, ldb, ldc, listed, c.type})
      .run_batched(on, alpha, a, b, beta, c);
}

void gemm_strided_batched(const context& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n,
                          std::int64_t k, scalar alpha, input_pointer a, std::int64_t lda, std::int64_t stride_a,
                          input_pointer b, std::int64_t ldb, std::int64_t stride_b, scalar beta, output_pointer c,
                          std::int64_t ldc, std::int64_t stride_c, std::int64_t batch_count) {
  const batches spaced{batch_count, stride_a, stride_b, stride_c};
  plan_for<gemm_plan>(on, {first_type_among(a, b, c), transpose_a, transpose_b, m, n, k, lda, ldb, ldc, spaced, c.type})
      .run(on, alpha, a, b, beta, c);
}

}  // namespace gantry::blas
