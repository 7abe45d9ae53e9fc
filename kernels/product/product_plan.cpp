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
    : method_launch(prepared_product(shape, method), method) {
  if (may_lose_scales(shape) && method.loop != main_loop::mma_4_bit) repair_ = plan_scale_repair(shape);
}

method_launch::method_launch(const prepared_product& shape, const product_method& method)
    : method_(method), workspace_bytes_(shape.workspace_bytes), loop_(plan_loop(shape.problem, method)) {
  for (const operand_pass& pass : shape.passes()) passes_.push_back(plan_pass(pass));
  note_findings(shape, method.loop);
}

void method_launch::run(const context& on, const product& problem, std::byte* workspace) const {
  prepared_product prepared(problem, method_, workspace);
  if (may_stream(on)) mark_streamed(prepared.problem, capabilities());
  if (passes_.empty() && !repair_) return loop_.run(on, prepared.problem);

  const context following = chained(on);
  for (std::size_t i = 0; i < passes_.size(); ++i) passes_[i].run(i == 0 ? on : following, prepared.passes()[i]);
  loop_.run(passes_.empty() ? on : following, prepared.problem);
  if (repair_) repair_->run(following, problem);
}

std::vector<launch_report> method_launch::launches() const {
  std::vector<launch_report> reports;
  reports.reserve(passes_.size() + 1);
  for (const auto& pass : passes_) reports.push_back(pass.report());
  reports.push_back(loop_.report());
  append(reports, reports_of(repair_));
  return reports;
}

method_pair::method_pair(const checks& require, const product& shape, const std::optional<product_method>& forced)
    : aligned_(shape, forced ? *forced : chosen_of(checked_methods(require, shape, bytes_of(shape)))),
      misaligned_(misaligned(shape), checked_methods(require, misaligned(shape), aligned_.workspace_bytes()).front()) {}

void method_pair::run(const context& on, const product& problem, std::byte* workspace) const {
  const bool is_aligned = are_pack_aligned(problem.left.values.data, problem.right.values.data);
  (is_aligned ? aligned_ : misaligned_).run(on, problem, workspace);
}

product_plan::product_plan(const checks& require, const product& shape, const std::optional<product_method>& forced)
    : require_(require), parts_(forced ? std::nullopt : product_parts::of(shape)) {
  if (!parts_ || parts_->is_only_in_place()) for_whole_.emplace(require, shape, forced);
  if (!parts_) return;
  for_parts_.emplace(require, parts_->run_of(shape, 0, nullptr), std::nullopt);
  if (parts_->has_rest()) for_rest_.emplace(require, parts_->run_of(shape, parts_->runs(), nullptr), std::nullopt);
  add_parts_ = plan_part_sums(shape);
}

std::size_t product_plan::workspace_bytes() const noexcept {
  const auto bytes_of = [](const std::optional<method_pair>& methods) {
    return methods ? methods->workspace_bytes() : 0;
  };
  return std::max(bytes_of(for_whole_),
                  (parts_ ? parts_->sums_bytes() : 0) + std::max(bytes_of(for_parts_), bytes_of(for_rest_)));
}

void product_plan::run(const context& on, const product& problem) const {
  run(on, problem, scratch(require_, on, workspace_bytes()).as<std::byte>());
}

void product_plan::run(const context& on, const product& problem, std::byte* workspace) const {
  if (for_whole_ && (!parts_ || problem.bias.data != problem.output.data))
    return for_whole_->run(on, problem, workspace);
  if (!parts_ || !for_parts_ || !add_parts_) return;
  std::byte* const own = workspace + parts_->sums_bytes();
  const context following = chained(on);
  for (std::int64_t run = 0; run < parts_->runs(); ++run)
    for_parts_->run(run == 0 ? on : following, parts_->run_of(problem, run, workspace), own);
  if (for_rest_) for_rest_->run(following, parts_->run_of(problem, parts_->runs(), workspace), own);
  add_parts_->run(following, {workspace, parts_->count(), problem});
}

std::vector<launch_report> product_plan::launches() const {
  if (for_whole_ || !parts_) return reports_of(for_whole_);
  std::vector<launch_report> reports;
  for (std::int64_t run = 0; run < parts_->runs(); ++run) append(reports, reports_of(for_parts_));
  append(reports, reports_of(for_rest_));
  append(reports, reports_of(add_parts_));
  return reports;
}

}  // namespace gantry::detail
