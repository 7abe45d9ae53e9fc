// syrk, herk, syr2k and her2k. Each is one GEMM or two, which compute only the tiles in C's triangle.
#include <gantry/blas/rank_updates.hpp>

#include "kernels/blas/level3/blas_gemm.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

class planned_syrk {
 public:
  planned_syrk(planner& plan, const blas::syrk_attributes& given)
      : require_(blas_checks::of_level_3(given.is_hermitian ? given.has_b ? "her2k" : "herk"
                                         : given.has_b      ? "syr2k"
                                                            : "syrk")) {
    const auto& [type, uplo, op, n, k, lda, ldb, ldc, is_hermitian, has_b] = given;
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
    if (n == 0) return;

    const auto add_term = [&](std::int64_t first_ld, std::int64_t second_ld) {
      const blas_gemm shape{.m = given.n,
                            .n = given.n,
                            .k = given.k,
                            .a = {view_of(given.type, first_ld, transposes), given.is_hermitian && transposes},
                            .b = {view_of(given.type, second_ld, !transposes), given.is_hermitian && !transposes},
                            .c = view_of(given.type, given.ldc),
                            .written = is_upper ? triangle::upper : triangle::lower,
                            .is_hermitian = given.is_hermitian};
      terms_.push_back({shape, {plan, shape}});
    };
    add_term(lda, has_b ? ldb : lda);
    if (has_b) add_term(ldb, lda);
  }

  void run(const context& on, const blas::syrk_op::addresses& given) const {
    const auto& [alpha, a, b, beta, c] = given;
    if (terms_.empty()) return;
    blas_gemm first = terms_[0].shape;
    const bool has_b = terms_.size() > 1;
    const data_type type = first.c.type, of_beta = first.is_hermitian ? real_type_of(type) : type;
    first.alpha = first.k == 0 ? coefficient{} : require_.scalar("alpha", alpha, has_b ? type : of_beta);
    first.beta = require_.scalar("beta", beta, of_beta);
    if (changes_nothing(first.alpha, first.beta)) return;
    const bool has_terms = !first.alpha.is_known_to_be(0);
    if (has_terms) {
      bind(require_, "a", a, first.a.values);
      bind(require_, has_b ? "b" : "a", has_b ? b : a, first.b.values);
    }
    if (!has_b && b.address != nullptr) require_.refuse("b is given, and the plan has none; set has_b");
    bind(require_, "c", c, first.c);
    first.check_overlaps(require_, workspace_memory(on, workspace_bytes()));
    const run_workspace workspace(require_, on, workspace_bytes());
    terms_[0].gemm.run(on, first, workspace.as<std::byte>());
    if (!has_b || !has_terms) return;

    blas_gemm second = terms_[1].shape;
    second.a.values.data = first.b.values.data;
    second.b.values.data = first.a.values.data;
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

void syrk(const context& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input_pointer a,
          std::int64_t lda, scalar beta, output_pointer c, std::int64_t ldc) {
  syrk_plan(on, {first_type_among(a, c), uplo, transpose, n, k, lda, 0, ldc, false, false})
      .run(on, alpha, a, nullptr, beta, c);
}

void herk(const context& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input_pointer a,
          std::int64_t lda, scalar beta, output_pointer c, std::int64_t ldc) {
  syrk_plan(on, {first_type_among(a, c), uplo, transpose, n, k, lda, 0, ldc, true, false})
      .run(on, alpha, a, nullptr, beta, c);
}

void syr2k(const context& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input_pointer a,
           std::int64_t lda, input_pointer b, std::int64_t ldb, scalar beta, output_pointer c, std::int64_t ldc) {
  syrk_plan(on, {first_type_among(a, b, c), uplo, transpose, n, k, lda, ldb, ldc, false, true})
      .run(on, alpha, a, b, beta, c);
}

void her2k(const context& on, fill uplo, op transpose, std::int64_t n, std::int64_t k, scalar alpha, input_pointer a,
           std::int64_t lda, input_pointer b, std::int64_t ldb, scalar beta, output_pointer c, std::int64_t ldc) {
  syrk_plan(on, {first_type_among(a, b, c), uplo, transpose, n, k, lda, ldb, ldc, true, true})
      .run(on, alpha, a, b, beta, c);
}

}  // namespace gantry::blas
