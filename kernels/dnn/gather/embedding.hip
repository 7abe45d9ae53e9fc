#include <gantry/dnn/embedding.hpp>

#include "kernels/dnn/gather/gather_rows.hpp"
#include "kernels/dnn/gather/grouping.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

struct looked_up_rows {
  static constexpr int at_once = 1;

  index_list indices;
  std::int64_t table_rows;

  __device__ static term_range range_of(std::int64_t row) { return {row, row + 1}; }
  [[nodiscard]] __device__ weighted_row at(std::int64_t term) const {
    const int index = indices[term];
    return index >= 0 && index < table_rows ? weighted_row{index}
                                            : weighted_row{-1, std::numeric_limits<float>::quiet_NaN()};
  }
};

/// A row of the table has a term for each place that looked it up, in their order.
struct grouped_look_ups {
  static constexpr int at_once = 4;

  const int* ends;
  const keyed_item* items;

  [[nodiscard]] __device__ term_range range_of(std::int64_t row) const {
    return {row > 0 ? ends[row - 1] : 0, ends[row]};
  }
  [[nodiscard]] __device__ weighted_row at(std::int64_t term) const { return {items[term].item}; }
};

namespace {

void check_look_up(const tensor_checks& require, const named_layout& table, const tensor_layout& indices,
                   const named_layout& rows) {
  require.rank(table.field, table.layout, {"rows", "columns"});
  require.working_type(table.field, table.layout);
  require.working_type(rows.field, rows.layout);
  require.indices("indices", indices, indices.shape());
  std::vector<std::int64_t> shape(indices.shape().begin(), indices.shape().end());
  shape.push_back(table.layout.shape()[1]);
  require.shape(rows.field, rows.layout, shape);
}

/// Its workspace holds the groups' ends, and then the grouping's own.
struct planned_table_gradient {
  std::size_t ends_bytes;
  planned_grouping group;
  planned_gather<grouped_look_ups> sum;

  void run(const context& on, void* diff_dst, void* indices, void* diff_table) const {
    const run_workspace workspace({dnn::embedding_backward_op::name}, on, workspace_bytes());
    const keyed_item* const items =
        group.run(on, indices, workspace.as<void>(), nullptr, workspace.as<std::byte>() + ends_bytes);
    sum.run(chained(on), {workspace.as<int>(), items}, diff_dst, diff_table);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return ends_bytes + group.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(group, sum); }
};

}  // namespace

template <>
auto builder<dnn::embedding_op>::build(planner& plan, const attributes& /*given*/, const layouts& of)
    -> implementation {
  check_look_up(plan, {"table", of.table}, of.indices, {"dst", of.dst});
  plan.output("dst", of.dst, of.dst.shape());
  return {planned_gather<looked_up_rows>(of.table, of.dst),
          [terms = looked_up_rows{index_list(of.indices), of.table.shape()[0]}](const auto& gather, const context& on,
                                                                                const addresses& at) {
            looked_up_rows bound = terms;
            bound.indices.data = at.indices;
            gather.run(on, bound, at.table, at.dst);
          }};
}

template <>
auto builder<dnn::embedding_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  check_look_up(plan, {"diff_table", of.diff_table}, of.indices, {"diff_dst", of.diff_dst});
  plan.output("diff_table", of.diff_table, of.diff_table.shape());
  const std::int64_t rows = of.diff_table.shape()[0], items = of.indices.element_count();
  if (given.padding_index < -1 || given.padding_index >= rows)
    plan.refuse("padding_index = ", given.padding_index, " is not one of the ", rows, " rows; use -1 for none");
  if (std::max(rows, items) > planned_grouping::most)
    plan.refuse("there are ", items, " indices and ", rows, " rows; the limit on each is 2^30");
  if (of.diff_table.element_count() == 0) return no_launches();

  // Some rows have many times the average, so lanes share a row even where that is small.
  const auto sharers =
      static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(items / rows, 1, 16))));
  return planned_table_gradient{static_cast<std::size_t>(round_up(bytes_of(data_type::s32, rows), 16)),
                                planned_grouping({.items = static_cast<int>(items),
                                                  .groups = static_cast<int>(rows),
                                                  .skipped = given.padding_index,
                                                  .keys = index_list(of.indices),
                                                  .ends = tensor_layout(data_type::s32, {rows})}),
                                {of.diff_dst, of.diff_table, sharers, given.accumulate}};
}

}  // namespace gantry::detail
