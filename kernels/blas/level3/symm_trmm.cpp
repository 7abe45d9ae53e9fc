// symm, hemm and trmm. A first pass expands the square matrix to full storage in the workspace. That costs little
// beside the GEMM that follows, and lets that GEMM run at full speed.
#include <gantry/blas/symmetric.hpp>
#include <gantry/blas/triangular.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/blas/level3/blas_gemm.hpp"
#include "kernels/blas/level3/matrix_sum.hpp"
#include "kernels/blas/triangular_system.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

/// A matrix's full copy in the workspace, with columns that start on 16 bytes.
class spelled_out {
 public:
  spelled_out(const blas_checks& require, element_type type, const stored_matrix& source, std::int64_t batch_count,
              std::int64_t offset)
      : type_(type),
        offset_(offset),
        problem_{.output = require.full("lda", source.rows, source.columns, round_up(source.rows, type.per_pack())),
                 .terms = {{source, {1}}},
                 .batch_count = batch_count},
        launch_(plan_matrix_sum(type, problem_)) {
    problem_.output.batches.stride = problem_.output.stride * source.columns;
    require.reach("batch_count", problem_.output.batches.stride, batch_count);
  }

  [[nodiscard]] std::int64_t end() const {
    return offset_ + bytes_of(type_, problem_.output.batches.stride * problem_.batch_count);
  }
  [[nodiscard]] const stored_matrix& source() const { return problem_.terms[0].matrix; }
  [[nodiscard]] launch_report report() const { return launch_.report(); }

  [[nodiscard]] matrix_view view(bool transposes = false) const {
    return view_of(type_, problem_.output.stride, transposes, problem_.output.batches);
  }

  /// Returns the copy.
  void* run(const context& on, const stored_matrix& source, std::byte* workspace) const {
    matrix_sum problem = problem_;
    problem.terms[0].matrix = source;
    problem.output.data = workspace + offset_;
    launch_(on, problem);
    return problem.output.data;
  }

 private:
  element_type type_;
  std::int64_t offset_;
  matrix_sum problem_;
  planned_launch<matrix_sum> launch_;
};

class planned_symm_trmm {
 public:
  planned_symm_trmm(planner& plan, const blas::symm_attributes& given)
      : require_(blas_checks::of_level_3(given.is_hermitian ? "hemm" : "symm")),
        is_left_(require_.is_left(given.side)) {
    const bool is_upper = require_.is_upper(given.uplo);
    stored_matrix a = checked_square(given, is_upper);
    a.kind = given.is_hermitian ? structure::hermitian : structure::symmetric;
    plan_gemm(plan, given, {a, false, false, false});
  }

  planned_symm_trmm(planner& plan, const blas::trmm_attributes& given)
      : require_(blas_checks::of_level_3("trmm")), is_left_(require_.is_left(given.side)) {
    const triangle_options options(require_, given.uplo, given.transpose, given.diag);
    plan_gemm(plan, given, options.applied_to(checked_square(given, options.is_upper)));
  }

  void run(const context& on, const blas::symm_op::addresses& given) const {
    const auto& [alpha, a, b, beta, c] = given;
    if (!plan_) return;
    blas_gemm problem = shape_;
    const data_type type = problem.c.type;
    problem.alpha = require_.scalar("alpha", alpha, type);
    problem.beta = require_.scalar("beta", beta, type);
    if (changes_nothing(problem.alpha, problem.beta)) return;
    bind(require_, "c", c, problem.c);
    const bool has_terms = !problem.alpha.is_known_to_be(0);
    stored_matrix square = copies_[0].source(), other = b_;
    if (has_terms) {
      require_.bind("a", a, type, square);
      require_.bind("b", b, type, other);
    }

    // An operand that is copied first may overlap C.
    const std::int64_t count = problem.batch_count;
    const operand_memory space = workspace_memory(on, workspace_bytes()), of_b = memory_of("b", type, other, count);
    check_apart(require_, {space, memory_of("a", type, square, count), of_b});
    check_operands_apart(
        require_, {memory_of("c", problem.c, problem.m, problem.n, count).written(), repair_ ? operand_memory() : of_b,
                   memory_of("alpha", problem.alpha), memory_of("beta", problem.beta), space});
    if (!has_terms) return plan_->run(on, problem, nullptr);

    const run_workspace workspace(require_, on, workspace_bytes());
    auto* const bytes = workspace.as<std::byte>();
    const context following = chained(on);
    (is_left_ ? problem.a : problem.b).values.data = copies_[0].run(on, square, bytes);
    matrix_view& general = (is_left_ ? problem.b : problem.a).values;
    general.data = repair_ ? copies_[1].run(following, other, bytes) : other.data;
    if (!repair_) general.list = other.batches.list;
    plan_->run(following, problem, bytes + copies_.back().end());
    if (repair_) (*repair_)(following, problem);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    return plan_ ? copies_.back().end() + plan_->workspace_bytes() : 0;
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(copies_, plan_, repair_); }

 private:
  template <class Attributes>
  [[nodiscard]] stored_matrix checked_square(const Attributes& given, bool is_upper) const {
    require_.type("type", given.type, blas_types);
    require_.size("m", given.m);
    require_.size("n", given.n);
    stored_matrix a = require_.one_triangle(blas::storage::full, is_upper, is_left_ ? given.m : given.n, 0, given.lda);
    a.batches = planned_steps(given.batches)[0];
    return a;
  }

  /// trmm's C may be its B, so trmm copies B too.
  template <class Attributes>
  void plan_gemm(planner& plan, const Attributes& given, const triangular_system& a) {
    b_ = require_.full("ldb", given.m, given.n, given.ldb);
    require_.leading_dimension("ldc", given.ldc, given.m, given.n);
    if (!require_.has_batches(given.batches, {"stride_a", "stride_b", "stride_c"}, given.m > 0 && given.n > 0)) return;
    const auto steps = planned_steps(given.batches);
    const std::int64_t count = given.batches.count;
    b_.batches = steps[1];

    const bool is_triangular = !a.a.is_mirrored();
    copies_.emplace_back(require_, given.type, a.a, count, 0);
    if (is_triangular) copies_.emplace_back(require_, given.type, b_, count, copies_[0].end());
    const factor square{copies_[0].view(a.transposes), a.conjugates,
                        !is_triangular  ? triangle::both
                        : a.is_reversed ? triangle::upper
                                        : triangle::lower};
    const factor other{is_triangular ? copies_[1].view() : view_of(given.type, given.ldb, false, steps[1])};
    shape_ = {given.m,
              given.n,
              a.size(),
              is_left_ ? square : other,
              is_left_ ? other : square,
              view_of(given.type, given.ldc, false, steps[2])};
    shape_.batch_count = count;
    plan_.emplace(plan, shape_);
    if (is_triangular) repair_ = plan_triangle_repair(shape_);
  }

  blas_checks require_;
  bool is_left_;
  std::vector<spelled_out> copies_;
  stored_matrix b_;
  blas_gemm shape_;
  std::optional<planned_blas_gemm> plan_;
  std::optional<planned_launch<blas_gemm>> repair_;  ///< Only trmm has one.
};

}  // namespace

template <>
auto builder<blas::symm_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  return planned_symm_trmm(plan, given);
}

template <>
auto builder<blas::trmm_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  return {planned_symm_trmm(plan, given), [](const auto& planned, const context& on, const addresses& at) {
            planned.run(on, {at.alpha, at.a, at.b, 0, at.c});
          }};
}

}  // namespace gantry::detail

namespace gantry::blas {

using detail::first_type_among;

void symm(const batch& on, side side, fill uplo, std::int64_t m, std::int64_t n, scalar alpha, input a,
          std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc) {
  symm_plan(on, {first_type_among(a, b, c), side, uplo, m, n, lda, ldb, ldc, false, detail::batches_of(on, a, b, c)})
      .run_batched(on, alpha, a, b, beta, c);
}

void hemm(const batch& on, side side, fill uplo, std::int64_t m, std::int64_t n, scalar alpha, input a,
          std::int64_t lda, input b, std::int64_t ldb, scalar beta, output c, std::int64_t ldc) {
  symm_plan(on, {first_type_among(a, b, c), side, uplo, m, n, lda, ldb, ldc, true, detail::batches_of(on, a, b, c)})
      .run_batched(on, alpha, a, b, beta, c);
}

void trmm(const batch& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m, std::int64_t n,
          scalar alpha, input a, std::int64_t lda, input b, std::int64_t ldb, output c, std::int64_t ldc) {
  trmm_plan(on, {first_type_among(a, b, c), side, uplo, transpose, diag, m, n, lda, ldb, ldc,
                 detail::batches_of(on, a, b, c)})
      .run_batched(on, alpha, a, b, c);
}

}  // namespace gantry::blas
