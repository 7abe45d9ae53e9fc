#include "kernels/dnn/rows/row_staging.hpp"

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/dnn/rows/row_tuning.hpp"

namespace gantry::detail {
namespace {

/// The axes that count the rows come first, and then those along them.
tensor_layout layout_of(const row_operand& operand) {
  std::vector<std::int64_t> shape, strides;
  for (const index_map* map : {&operand.rows, &operand.columns}) {
    for (int axis = map->rank - 1; axis >= 0; --axis) {
      if (map->extents[axis] == 1) continue;
      shape.push_back(map->extents[axis]);
      strides.push_back(map->strides[axis]);
    }
  }
  return {operand.type, shape, strides};
}

}  // namespace

row_staging::row_staging(planner& plan, std::int64_t rows, std::int64_t columns, std::span<row_operand* const> operands,
                         int outputs, bool sums_columns) {
  const bool reads_in_place =
      columns <= longest_lone_row || (!sums_columns && takes_a_thread_a_row(rows, columns, *operands[0]));
  for (std::size_t i = 0; i < operands.size(); ++i) {
    row_operand& operand = *operands[i];
    if (operand.columns.rank == 1 && (reads_in_place || !operand.are_rows_side_by_side())) continue;

    const tensor_layout given = layout_of(operand), dense(operand.type, given.shape());
    const std::size_t bytes = round_up(static_cast<std::int64_t>(dense.size_bytes()), 16);
    if (workspace_bytes_ + bytes > plan.options.workspace_limit) {
      plan.rule_out(
          "a dense copy of the rows needs more workspace; raise workspace_limit, or make the rows contiguous");
      continue;
    }
    const bool is_output = static_cast<int>(i) < outputs;
    copies_.push_back(
        {i, is_output, workspace_bytes_, cast_plan({}, is_output ? dense : given, is_output ? given : dense)});
    workspace_bytes_ += bytes;
    operand = {{operand.type, {dense.element_count() / columns, columns}}, 1, 2};
    plan.notes.copies_operands = true;
    plan.rule_out("the rows are not contiguous, so they are copied; make the axes along them the fastest");
  }
}

std::vector<launch_report> row_staging::launches_around(const std::vector<launch_report>& between) const {
  std::vector<launch_report> before, after = between;
  for (const copy& each : copies_) append(each.is_output ? after : before, each.cast.launches());
  append(before, after);
  return before;
}

}  // namespace gantry::detail
