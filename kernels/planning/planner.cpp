#include "kernels/planning/planner.hpp"

namespace gantry::detail {
namespace {

bool agree(const kernel_config& offered, const kernel_config& forced) {
  const auto fits = [](int own, int wanted) { return own == 0 || wanted == 0 || own == wanted; };
  return fits(offered.tile_rows, forced.tile_rows) && fits(offered.tile_columns, forced.tile_columns) &&
         fits(offered.splits, forced.splits) && fits(offered.cluster_size, forced.cluster_size);
}

bool is_among(const run_operand& operand, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, operand.memory.field) > 0;
}

}  // namespace

planner::planner(const char* name, const plan_options& given, std::span<const planned_operand> listed)
    : tensor_checks{name},
      options(given),
      operands(listed),
      state_{.require = {name}, .has_outputs = operands.empty()} {
  for (const auto& [field, layout, is_output] : operands) {
    run_operand& added = state_.operands.emplace_back();
    added.memory.field = field;
    if (layout == nullptr) continue;
    added = {operand_memory(field, *layout).written(is_output), layout->type(), layout->element_count() == 0};
    state_.has_outputs |= is_output && !added.is_ignored;
  }
}

arch_traits planner::arch() const {
  const arch_traits own = arch_of(capabilities());
  return options.allow_tensor_cores ? own : arch_traits{.costs = own.costs};
}

void planner::allow_in_place(std::initializer_list<std::string_view> names) {
  for (run_operand& each : state_.operands) each.memory.works_in_place |= is_among(each, names);
}

void planner::ignore(std::initializer_list<std::string_view> names) {
  for (run_operand& each : state_.operands) each.is_ignored |= is_among(each, names);
}

void planner::allow_null(std::string_view name) {
  for (run_operand& each : state_.operands) each.may_be_null |= is_among(each, {name});
}

int planner::choose_blocks(int kernel_config::* count, int modelled, int most) {
  std::vector<int> counts{modelled};
  for (int blocks = 1; blocks <= most; blocks *= 2) counts.push_back(blocks);
  return choose(counts, [&](int blocks) {
    kernel_config config;
    config.*count = blocks;
    return config;
  });
}

std::size_t planner::choose_among(const std::vector<kernel_config>& configs) {
  const auto forced = std::ranges::find_if(configs, [&](const auto& each) { return agree(each, options.kernel); });
  has_forced_kernel_ |= forced != configs.end();
  const std::size_t index = forced != configs.end() ? forced - configs.begin() : 0;
  notes.chosen = configs.at(index);
  notes.offered.clear();
  for (const kernel_config& each : configs) {
    if (std::ranges::count(notes.offered, each) == 0) notes.offered.push_back(each);
  }
  return index;
}

plan_state planner::finish(plan_body body) && {
  if (body.workspace_bytes > options.workspace_limit) {
    refuse_unsupported("it needs a workspace of ", body.workspace_bytes,
                       " bytes, and workspace_limit = ", options.workspace_limit, "; raise the limit");
  }
  if (const auto& [rows, columns, splits, cluster_size] = options.kernel;
      !notes.offered.empty() && !has_forced_kernel_) {
    refuse_unsupported("no kernel has tile_rows = ", rows, ", tile_columns = ", columns, ", splits = ", splits,
                       " and cluster_size = ", cluster_size, "; force one that notes().offered lists");
  }
  state_.notes = std::move(notes);
  state_.body = std::move(body);
  return std::move(state_);
}

}  // namespace gantry::detail
