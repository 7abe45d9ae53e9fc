#include "kernels/product/product_plan.hpp"

#include "kernels/core/scratch.hpp"
#include "launch/geometry.hpp"

namespace gantry::detail {
namespace {

bound_launch<product> plan_loop(const product& shape, const product_method& method) {
  switch (method.loop) {
    case main_loop::wgmma: return plan_wgmma_loop(shape, method);
    case main_loop::mma:
    case main_loop::mma_4_bit: return plan_mma_loop(shape, method);
    case main_loop::wide_mma:
    case main_loop::wide_fma: return plan_wide_loop(shape, method);
    default: return plan_fma_loop(shape, method);
  }
}

std::vector<product_method> checked_methods(const checks& require, const product& shape, std::int64_t workspace_limit) {
  std::vector<product_method> methods = methods_for(capabilities(), shape, workspace_limit);
  if (methods.empty()) {
    require.refuse(shape.batches.count(), " outputs of ", shape.left.lines, " by ", shape.right.lines,
                   ", with k = ", shape.k,
                   ", exceed the limit of 2^30 tiles of 64 by 64, or that of 2^30 steps along k");
  }
  return methods;
}

void note_findings(const prepared_product& shape, main_loop loop) {
  using found = planning_scope::findings;
  const data_type type = shape.problem.left.values.type;
  const bool is_narrow = loop == main_loop::mma || loop == main_loop::mma_4_bit || loop == main_loop::wgmma;
  planning_scope::note(&found::uses_matrix_cores, is_narrow || loop == main_loop::wide_mma);
  planning_scope::note(&found::rounds_inputs, is_narrow && type == data_type::f32);
  planning_scope::note(&found::sums_coarsely,
                       loop == main_loop::wgmma && is_ocp_f8(type) && shape.problem.accumulates_fast);
  for (const operand_pass& pass : shape.passes())
    planning_scope::note(&found::copies_operands, pass.does == operand_pass::task::repack);
}

/// With a window, the caller decides what stays in L2. In a chain, sparing what is dirty there only leaves it to the
/// next launch to write back, and the mark cost an H100 1.5% of a decoder's layer.
bool may_stream(const context& on) {
  const std::optional<config>& hints = on.hints();
  return !hints || (!hints->get<access_window>() && !is_on<dependent_launch>(*hints));
}

product misaligned(product shape) {
  alignas(16) static std::byte bytes[2];
  shape.left.values.data = shape.right.values.data = &bytes[1];
  return shape;
}

}  // namespace

method_launch::method_launch(const product& shape, const product_method& method)
    : method_launch(prepared_product(shape, method), method) {}

method_launch::method_launch(const prepared_product& shape, const product_method& method)
    : method_(method), workspace_bytes_(shape.workspace_bytes), loop_(plan_loop(shape.problem, method)) {
  for (const operand_pass& pass : shape.passes()) passes_.push_back(plan_pass(pass));
  note_findings(shape, method.loop);
}

void method_launch::run(const context& on, const product& problem, std::byte* workspace) const {
  prepared_product prepared(problem, method_, workspace);
  if (may_stream(on)) mark_streamed(prepared.problem, capabilities());
  if (passes_.empty()) return loop_.run(on, prepared.problem);

  const context following = chained(on);
  for (std::size_t i = 0; i < passes_.size(); ++i) passes_[i].run(i == 0 ? on : following, prepared.passes()[i]);
  loop_.run(following, prepared.problem);
}

std::vector<launch_report> method_launch::launches() const {
  std::vector<launch_report> reports;
  reports.reserve(passes_.size() + 1);
  for (const auto& pass : passes_) reports.push_back(pass.report());
  reports.push_back(loop_.report());
  return reports;
}

product_plan::product_plan(const checks& require, const product& shape, const std::optional<product_method>& forced)
    : require_(require),
      aligned_(shape, forced ? *forced : chosen_of(checked_methods(require, shape, bytes_of(shape)))),
      misaligned_(misaligned(shape), checked_methods(require, misaligned(shape), aligned_.workspace_bytes()).front()) {}

void product_plan::run(const context& on, const product& problem) const {
  run(on, problem, scratch(require_, on, workspace_bytes()).as<std::byte>());
}

void product_plan::run(const context& on, const product& problem, std::byte* workspace) const {
  const bool is_aligned = are_pack_aligned(problem.left.values.data, problem.right.values.data);
  (is_aligned ? aligned_ : misaligned_).run(on, problem, workspace);
}

}  // namespace gantry::detail
