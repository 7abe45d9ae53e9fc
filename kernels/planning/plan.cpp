#include <cstdio>

#include "kernels/planning/planner.hpp"
#include "launch/core/reporting.hpp"

namespace gantry::detail {

plan_base::plan_base(const char* operation, std::span<const planned_operand> operands, const plan_options& options,
                     const std::function<plan_body(planner&)>& build, std::function<plan_base()> plan_again) {
  planner plan(operation, options, operands);
  plan_body body = build(plan);
  state_ = std::make_shared<const plan_state>(std::move(plan).finish(std::move(body)));
  state_->others->plan_again = std::move(plan_again);
  static const bool traces = is_switched_on("GANTRY_TRACE");
  if (traces) static_cast<void>(std::fputs(concatenate("gantry: ", describe()).c_str(), stderr));
}

std::size_t plan_base::workspace_bytes() const noexcept { return state_->body.workspace_bytes; }
std::vector<launch_report> plan_base::launches() const { return state_->body.launches(); }
const plan_notes& plan_base::notes() const noexcept { return state_->notes; }

std::string plan_base::describe() const {
  std::string kernels;
  for (const launch_report& each : launches()) kernels += (kernels.empty() ? "" : ", ") + each.kernel;
  std::string text = concatenate(state_->require.operation, " runs ", kernels.empty() ? "nothing" : kernels, '\n');
  for (const std::string& sentence : notes().ruled_out)
    text += concatenate("  slower than it could be: ", sentence, '\n');
  return text;
}

// NOLINTBEGIN(misc-no-recursion): the second call finds the right plan, and the right partition current
void plan_base::run_in_partition(const context& on, std::span<const input_pointer> pointers,
                                 const void* addresses) const {
  const scoped_partition within(on.stream());
  if (current_partition() == state_->partition) return check_and_run(on, pointers, addresses);

  partition_plans& others = *state_->others;
  if (current_device() != others.device) {
    refuse(errc::wrong_device, state_->require.operation, ": the stream is on device ", current_device(),
           ", and the plan was made for device ", others.device);
  }
  std::unique_lock lock(others.mutex);
  auto found = others.made.find(current_partition());
  if (found == others.made.end()) found = others.made.emplace(current_partition(), others.plan_again()).first;
  lock.unlock();

  // The caller sized the workspace for this plan. If the other needs more, it borrows.
  const plan_base& other = found->second;
  const bool borrows = other.workspace_bytes() > on.workspace().size() && on.workspace().size() >= workspace_bytes();
  other.check_and_run(borrows ? with_workspace(on, {}) : on, pointers, addresses);
}

void plan_base::check_and_run(const context& on, std::span<const input_pointer> pointers, const void* addresses) const {
  const auto& [require, operands, has_outputs, checks_overlaps, is_cacheable, notes, body, partition, others] = *state_;
  if (!has_outputs) return;
  if (partition_of(on.stream()) != partition || current_partition() != partition)
    return run_in_partition(on, pointers, addresses);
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
// NOLINTEND(misc-no-recursion)

support plan_base::try_to_plan(const std::function<plan_base()>& make) try {
  make();
  return {};
} catch (const error& failure) {
  if (failure.code() != errc::unsupported) throw;
  return {failure.what()};
}

}  // namespace gantry::detail
