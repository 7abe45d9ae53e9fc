#include <gantry/dnn/paged_attention.hpp>

#include "kernels/attention/serving/pages.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

struct append_problem {
  struct part {
    matrix_view from, to;
    int columns;
    float scale;
  };

  int tokens, heads;
  page_table table;
  strided_matrix lengths;
  sequence_offsets offsets;
  part parts[2];
};

constexpr int appending_lanes = 16, appending_teams = 16;

/// A team takes one head of one token. The grid's x is the keys, and then the values.
__global__ void __launch_bounds__(appending_lanes* appending_teams)
    append_to_pages(const GANTRY_GRID_CONSTANT append_problem given) {
  const append_problem& problem = in_place(&given);
  const auto& [from, to, columns, scale] = problem.parts[blockIdx.x];
  if (team_index() >= std::int64_t{problem.tokens} * problem.heads) return;
  const auto token = static_cast<int>(team_index() / problem.heads),
             head = static_cast<int>(team_index() % problem.heads);
  wait_and_allow_next_launch();

  const bool is_packed = problem.offsets.exist();
  const int sequence = is_packed ? problem.offsets.sequence_of(token) : token;
  if (is_packed && !problem.offsets.is_real(sequence)) return;
  const std::int64_t position =
      std::int64_t{problem.lengths.at(sequence)} - (is_packed ? problem.offsets.start_of(sequence + 1) - token : 1);
  if (position < 0 || position >= problem.table.capacity) return;
  const int page = problem.table.number_for(sequence, static_cast<int>(position));
  if (!problem.table.is_page(page)) return;

  const std::int64_t source = start_of_row(from, 0, head, token),
                     target = problem.table.row_in(to, page, head, static_cast<int>(position));
  for (int column = static_cast<int>(threadIdx.x) * run_size; column < columns; column += appending_lanes * run_size) {
    const unsigned present = present_from(column, columns);
    const run_values values = divided(
        run_place(from.data, from.type, source + column * from.column_stride, from.column_stride, present).values(),
        scale);
    const std::int64_t first = target + column * to.column_stride;
    if (to.type.has_bits(8)) {
      store_codes(to.data, to.type, first, to.column_stride, columns - column, narrow_output(to.type, values));
    } else {
      run_place(to.data, to.type, first, to.column_stride, present).store(values);
    }
  }
}

template <>
auto builder<dnn::paged_append_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  if (of.value.has_value() != of.value_cache.has_value()) plan.refuse("give both value and value_cache, or neither");
  const dimensions &tokens = of.key.shape(), &cache = of.key_cache.shape();
  const auto part_of = [&](const char* field, const tensor_layout& from, const char* cache_field,
                           const tensor_layout& to, float scale) {
    const tensor_layout heads = heads_of(plan, field, from, true), pages = checked_pages(plan, cache_field, to);
    const std::int64_t columns = from.shape()[2];
    plan.working_type(field, from);
    plan.shape(field, from, {tokens[0], tokens[1], columns});
    plan.output(cache_field, to, {cache[0], cache[1], tokens[1], columns});
    check_cache_scale(plan, concatenate(field, "_scale").c_str(), scale);
    if (std::max(tokens[0] * tokens[1], columns) > most_positions)
      plan.refuse(field, " has shape ", from.shape(), ", past the limit of 2^29 rows or columns");
    return append_problem::part{view_of(heads), view_of(pages), static_cast<int>(columns), scale};
  };
  append_problem problem{.parts = {part_of("key", of.key, "key_cache", of.key_cache, given.key_scale)}};
  if (of.value && of.value_cache)
    problem.parts[1] = part_of("value", *of.value, "value_cache", *of.value_cache, given.value_scale);
  problem.tokens = static_cast<int>(tokens[0]);
  problem.heads = static_cast<int>(tokens[1]);
  problem.offsets = checked_offsets(plan, "query_offsets", of.query_offsets, tokens[0]);
  const std::int64_t sequences = of.query_offsets ? problem.offsets.count : tokens[0];
  problem.table = checked_page_table(plan, of.page_table, of.key_cache, sequences);
  problem.lengths = plan.indices("key_lengths", of.key_lengths, {sequences});
  if (tokens[0] * tokens[1] == 0) return no_launches();

  return {planned_launch(blocks_along_yz(divide_up(tokens[0] * tokens[1], appending_teams),
                                         block(appending_lanes, appending_teams), of.value ? 2 : 1),
                         append_to_pages),
          [problem](const auto& launch, const context& on, const addresses& at) {
            append_problem bound = problem;
            bound.parts[0].from.data = at.key;
            bound.parts[0].to.data = at.key_cache;
            bound.parts[1].from.data = at.value;
            bound.parts[1].to.data = at.value_cache;
            bound.table.numbers.data = at.page_table;
            bound.lengths.data = at.key_lengths;
            bound.offsets.offsets.data = at.query_offsets;
            launch(on, bound);
          }};
}

}  // namespace gantry::detail
