#include <gantry/blas/gemm.hpp>

#include "kernels/blas/level3/blas_gemm.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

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

class planned_gemm_routine {
 public:
  planned_gemm_routine(planner& plan, const blas::gemm_attributes& given) {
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

    shape_ = gemm_of(given, c_type);
    if (is_integer(type)) check_sums_fit_s32(gemm_checks, "k", shape_.oriented());
    plan_.emplace(plan, shape_);
  }

  void run(const context& on, const blas::gemm_op::addresses& given) const {
    const auto& [alpha, a, b, beta, c] = given;
    if (!plan_) return;
    blas_gemm problem = shape_;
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
    plan_->run(on, problem, run_workspace(gemm_checks, on, workspace_bytes()).as<std::byte>());
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return plan_ ? plan_->workspace_bytes() : 0; }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(plan_); }

 private:
  blas_gemm shape_;
  std::optional<planned_blas_gemm> plan_;
};

}  // namespace

template <>
auto builder<blas::gemm_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  return planned_gemm_routine(plan, given);
}

}  // namespace gantry::detail

namespace gantry::blas {

using detail::first_type_among;

void gemm(const batch& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n, std::int64_t k, scalar alpha,
          input a, std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc) {
  gemm_plan(on, {first_type_among(a, b, c), transpose_a, transpose_b, m, n, k, lda, ldb, ldc,
                 detail::batches_of(on, a, b, c), c.type})
      .run_batched(on, alpha, a, b, beta, c);
}

void gemm_batched(const context& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n, std::int64_t k,
                  scalar alpha, input_pointers a, std::int64_t lda, input_pointers b, std::int64_t ldb, scalar beta,
                  output_pointers c, std::int64_t ldc, std::int64_t batch_count) {
  gemm(in_batches(on, batch_count), transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

void gemm_strided_batched(const context& on, op transpose_a, op transpose_b, std::int64_t m, std::int64_t n,
                          std::int64_t k, scalar alpha, input_pointer a, std::int64_t lda, std::int64_t stride_a,
                          input_pointer b, std::int64_t ldb, std::int64_t stride_b, scalar beta, output_pointer c,
                          std::int64_t ldc, std::int64_t stride_c, std::int64_t batch_count) {
  gemm(in_batches(on, batch_count), transpose_a, transpose_b, m, n, k, alpha, strided(a, stride_a), lda,
       strided(b, stride_b), ldb, beta, strided(c, stride_c), ldc);
}

}  // namespace gantry::blas
