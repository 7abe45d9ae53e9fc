#include "kernels/blas/solvers/planned_solver.hpp"

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

// These turn a step into the problem that its kernels take, and plan that.

gemm_description problem_of(const blas_gemm& step) { return step.oriented(); }

matrix_sum problem_of(const matrix_fill& step) {
  return {.output = stored_part_of(step.c, step.rows, step.columns),
          .terms = {{{.kind = structure::unit_diagonal}, {step.has_unit_diagonal ? 1.0 : 0.0}}},
          .batch_count = step.batch_count};
}

template <class Step>
Step problem_of(const Step& step) {
  return step;
}

planned_gemm plan_step(planner& plan, const blas_gemm& shape) { return {plan, problem_of(shape)}; }
planned_substitution plan_step(planner& plan, const trsm_problem& shape) { return {plan, shape}; }
auto plan_step(planner& /*plan*/, const matrix_fill& shape) { return plan_matrix_sum(shape.c.type, problem_of(shape)); }
auto plan_step(planner& /*plan*/, const auto& shape) { return plan_launch(shape); }

}  // namespace

triangular_system system_of(const matrix_view& a, std::int64_t n, triangle part, blas::op transpose,
                            blas::diagonal diag) {
  const blas::fill uplo = part == triangle::upper ? blas::fill::upper : blas::fill::lower;
  return triangle_options({"trsm"}, uplo, transpose, diag).applied_to(stored_part_of(a, n, n, part));
}

template <class Step>
void planned_solver::add(planner& plan, const Step& shape) {
  const auto kernels = std::make_shared<const decltype(plan_step(plan, shape))>(plan_step(plan, shape));
  constexpr bool takes_workspace = std::is_same_v<Step, blas_gemm> || std::is_same_v<Step, trsm_problem>;
  if constexpr (takes_workspace) step_bytes_ = std::max(step_bytes_, kernels->workspace_bytes());
  const auto run = [kernels](const context& on, const solver_step& step, [[maybe_unused]] std::byte* workspace) {
    if constexpr (takes_workspace) {
      kernels->run(on, problem_of(std::get<Step>(step)), workspace);
    } else {
      (*kernels)(on, problem_of(std::get<Step>(step)));
    }
  };
  planned_.push_back({run, [kernels] { return kernels->launches(); }});
}

planned_solver::planned_solver(planner& plan, std::vector<solver_operand> operands, std::int64_t batch_count,
                               algorithm steps)
    : require_{plan.operation}, operands_(std::move(operands)), batch_count_(batch_count), steps_(std::move(steps)) {
  if (batch_count == 0) return;
  std::vector<matrix_view> shapes;
  for (const solver_operand& each : operands_) {
    require_.reach("batch_count", each.rows * each.columns, batch_count);
    if (each.field == nullptr)
      own_bytes_ = round_up(bytes_of(each.view.type, each.rows * each.columns * batch_count), 256);
    shapes.push_back(each.view);
  }
  steps_(shapes, [&](const solver_step& step) { std::visit([&](const auto& shape) { add(plan, shape); }, step); });
}

void planned_solver::run_on(const context& on, const std::vector<batched_pointer>& given) const {
  if (planned_.empty()) return;
  std::vector<matrix_view> bound;
  std::vector<operand_memory> earlier{workspace_memory(on, workspace_bytes())};
  for (const auto& [field, view, rows, columns, is_written, part] : operands_) {
    matrix_view& own = bound.emplace_back(view);
    if (field == nullptr || rows == 0 || columns == 0) continue;
    const batched_pointer pointer = given.at(bound.size() - 1);
    if (!view.exists() && pointer.address != nullptr) require_.refuse(field, " is given, and the plan has none");
    if (!view.exists()) continue;
    bind(require_, field, pointer, own);
    const operand_memory memory = memory_of(field, own, rows, columns, batch_count_, part).written(is_written);
    for (const operand_memory& other : earlier) check_operands_apart(require_, {memory, other});
    earlier.push_back(memory);
  }

  const run_workspace workspace(require_, on, workspace_bytes());
  if (own_bytes_ > 0) bound.back().data = workspace.as<void>();
  const context following = chained(on);
  std::size_t next = 0;
  steps_(bound, [&](const solver_step& step) {
    planned_.at(next).run(next == 0 ? on : following, step, workspace.as<std::byte>() + own_bytes_);
    ++next;
  });
}

}  // namespace gantry::detail
