#include "kernels/planning/planner.hpp"

namespace gantry::detail {

std::vector<tensor_layout> to_layout::operator()(const std::vector<const_tensor_view>& views) const {
  std::vector<tensor_layout> layouts;
  std::ranges::transform(views, std::back_inserter(layouts), &const_tensor_view::layout);
  return layouts;
}

std::vector<input_pointer> to_pointer::operator()(const std::vector<const_tensor_view>& views) const {
  std::vector<input_pointer> pointers(views.size());
  std::ranges::transform(views, pointers.begin(), &const_tensor_view::data);
  return pointers;
}

plan_base::plan_base(const char* operation, std::span<const planned_operand> operands, const plan_options& options,
                     const std::function<plan_body(planner&)>& build) {
  planner plan(operation, options, operands);
  plan_body body = build(plan);
  state_ = std::make_shared<const plan_state>(std::move(plan).finish(std::move(body)));
}

std::size_t plan_base::workspace_bytes() const noexcept { return state_->body.workspace_bytes; }
std::vector<launch_report> plan_base::launches() const { return state_->body.launches(); }
const plan_notes& plan_base::notes() const noexcept { return state_->notes; }

void plan_base::check_and_run(const context& on, std::span<const input_pointer> pointers, const void* addresses) const {
  const auto& [require, operands, has_outputs, checks_overlaps, is_cacheable, notes, body] = *state_;
  if (!has_outputs) return;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto& [memory, type, is_ignored, may_be_null] = operands[i];
    if (is_ignored || (may_be_null && pointers[i].address == nullptr)) continue;
    if (type != data_type::undef) {
      require.pointer(memory.field, pointers[i], type);
    } else if (pointers[i].address != nullptr) {
      require.refuse(memory.field, " is given, and the plan has none; give its layout when planning");
    }
  }

  const auto is_used = [&](std::size_t i) { return !operands[i].is_ignored && pointers[i].address != nullptr; };
  for (std::size_t i = 0; checks_overlaps && i < operands.size(); ++i) {
    if (!is_used(i)) continue;
    const operand_memory own = operands[i].memory.at(pointers[i].address);
    if (body.workspace_bytes > 0) check_apart(require, workspace_memory(on, body.workspace_bytes), own);
    for (std::size_t j = 0; j < i; ++j) {
      if (is_used(j) && (own.is_written || operands[j].memory.is_written))
        check_apart(require, operands[j].memory.at(pointers[j].address), own);
    }
  }
  body.run(on, addresses);
}

support plan_base::try_to_plan(const std::function<plan_base()>& make) try {
  make();
  return {};
} catch (const error& failure) {
  if (failure.code() != errc::unsupported) throw;
  return {failure.what()};
}

}  // namespace gantry::detail
