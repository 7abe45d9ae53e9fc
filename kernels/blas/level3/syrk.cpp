// syrk, syr2k and syrkx, and their Hermitian forms. Each is one GEMM or two, which compute only the tiles in C's
// triangle.
#include <gantry/blas/rank_updates.hpp>

#include "kernels/blas/level3/blas_gemm.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

const char* name_of_update(const blas::syrk_attributes& given) {
  if (!given.has_b) return given.is_hermitian ? "herk" : "syrk";
  if (given.omits_transpose) return given.is_hermitian ? "herkx" : "syrkx";
  return given.is_hermitian ? "her2k" : "syr2k";
}

class planned_syrk {
 public:
  planned_syrk(planner& plan, const blas::syrk_attributes& given)
      : require_(blas_checks::of_level_3(name_of_update(given))), has_b_(given.has_b) {
    const auto& [type, uplo, op, n, k, lda, ldb, ldc, is_hermitian, has_b, omits_transpose, batches] = given;
    require_.type("type", type, blas_types);
    const bool is_upper = require_.is_upper(uplo), transposes = require_.transposes("transpose", op);
    if (is_complex(type) && transposes && (op == blas::op::conjugate_transpose) != is_hermitian) {
      require_.refuse("transpose = ", is_hermitian ? "transpose" : "conjugate_transpose", " is not offered in ",
                      name_of(type), "; use none or ", is_hermitian ? "conjugate_transpose" : "transpose");
    }
    require_.size("n", n);
    require_.size("k", k);
    require_.leading_dimension("lda", lda, transposes ? k : n, transposes ? n : k);
    if (has_b) require_.leading_dimension("ldb", ldb, transposes ? k : n, transposes ? n : k);
    require_.leading_dimension("ldc", ldc, n, n);
    if (!require_.has_batches(batches, {"stride_a", "stride_b", "stride_c"}, n > 0)) return;

    const auto steps = planned_steps(batches);
    const auto add_term = [&](const matrix_view& first, const matrix_view& second) {
      const blas_gemm shape{.m = given.n,
                            .n = given.n,
                            .k = given.k,
                            .a = {first, given.is_hermitian && transposes},
                            .b = {transposed(second), given.is_hermitian && !transposes},
                            .c = view_of(given.type, given.ldc, false, steps[2]),
                            .batch_count = given.batches.count,
                            .written = is_upper ? triangle::upper : triangle::lower,
                            .is_hermitian = given.is_hermitian};
      terms_.push_back({shape, {plan, shape}});
    };
    const matrix_view a = view_of(type, lda, transposes, steps[0]),
                      b = has_b ? view_of(type, ldb, transposes, steps[1]) : a;
    add_term(a, b);
    if (has_b && !omits_transpose) add_term(b, a);
  }

  void run(const context& on, const blas::syrk_op::addresses& given) const {
    const auto& [alpha, a, b, beta, c] = given;
    if (terms_.empty()) return;
    blas_gemm first = terms_[0].shape;

    const data_type type = first.c.type, of_beta = first.is_hermitian ? real_type_of(type) : type;
    first.alpha = first.k == 0 ? coefficient{} : require_.scalar("alpha", alpha, has_b_ ? type : of_beta);
    first.beta = require_.scalar("beta", beta, of_beta);
    if (changes_nothing(first.alpha, first.beta)) return;
    const bool has_terms = !first.alpha.is_known_to_be(0);
    if (has_terms) {
      bind(require_, "a", a, first.a.values);
      bind(require_, has_b_ ? "b" : "a", has_b_ ? b : a, first.b.values);
    }
    if (!has_b_ && b.address != nullptr) require_.refuse("b is given, and the plan has none; set has_b");
    bind(require_, "c", c, first.c);
    first.check_overlaps(require_, workspace_memory(on, workspace_bytes()));
    const run_workspace workspace(require_, on, workspace_bytes());
    terms_[0].gemm.run(on, first, workspace.as<std::byte>());
    if (terms_.size() == 1 || !has_terms) return;

    blas_gemm second = terms_[1].shape;
    second.a.values = transposed(first.b.values);
    second.b.values = transposed(first.a.values);
    second.c = first.c;
    second.alpha = first.alpha;
    second.alpha.conjugates = second.is_hermitian;
    second.beta = {1};
    terms_[1].gemm.run(chained(on), second, workspace.as<std::byte>());
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    return terms_.empty() ? 0 : std::max(terms_.front().gemm.workspace_bytes(), terms_.back().gemm.workspace_bytes());
  }

  [[nodiscard]] std::vector<launch_report> launches() const {
    std::vector<launch_report> reports;
    for (const term& each : terms_) append(reports, each.gemm.launches());
    return reports;
  }

 private:
  struct term {
    blas_gemm shape;
    planned_blas_gemm gemm;
  };

  blas_checks require_;
  bool has_b_;
  std::vector<term> terms_;
};

}  // namespace

template <>
auto builder<blas::syrk_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  return planned_syrk(plan, given);
}

}  // namespace gantry::detail

namespace gantry::blas {

using detail::first_type_among;

void syrk(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
          std::int64_t lda, scalar beta, output c, std::int64_t ldc) {
  syrk_plan(on, {first_type_among(a, c), uplo, transpose, n, k, lda, 0, ldc, false, false, false,
                 detail::batches_of(on, a, nullptr, c)})
      .run_batched(on, alpha, a, nullptr, beta, c);
}

void herk(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
          std::int64_t lda, scalar beta, output c, std::int64_t ldc) {
  syrk_plan(on, {first_type_among(a, c), uplo, transpose, n, k, lda, 0, ldc, true, false, false,
                 detail::batches_of(on, a, nullptr, c)})
      .run_batched(on, alpha, a, nullptr, beta, c);
}

void syr2k(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
           std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc) {
  syrk_plan(on, {first_type_among(a, b, c), uplo, transpose, n, k, lda, ldb, ldc, false, true, false,
                 detail::batches_of(on, a, b, c)})
      .run_batched(on, alpha, a, b, beta, c);
}

void her2k(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
           std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc) {
  syrk_plan(on, {first_type_among(a, b, c), uplo, transpose, n, k, lda, ldb, ldc, true, true, false,
                 detail::batches_of(on, a, b, c)})
      .run_batched(on, alpha, a, b, beta, c);
}

void syrkx(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
           std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc) {
  syrk_plan(on, {first_type_among(a, b, c), uplo, transpose, n, k, lda, ldb, ldc, false, true, true,
                 detail::batches_of(on, a, b, c)})
      .run_batched(on, alpha, a, b, beta, c);
}

void herkx(const batch& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input a,
           std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc) {
  syrk_plan(on, {first_type_among(a, b, c), uplo, transpose, n, k, lda, ldb, ldc, true, true, true,
                 detail::batches_of(on, a, b, c)})
      .run_batched(on, alpha, a, b, beta, c);
}

}  // namespace gantry::blas
