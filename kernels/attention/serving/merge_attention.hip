#include "kernels/arch/common/shuffle.hpp"
#include "kernels/attention/checks.hpp"
#include "kernels/attention/softmax_state.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

struct merge_problem {
  struct result {
    matrix_view values, log_sum_exp;
  };

  std::int64_t rows;
  int heads, positions, columns;
  result parts[2], merged;
};

constexpr int merging_lanes = 16, merging_teams = 16;

/// A team takes one query.
__global__ void __launch_bounds__(merging_lanes* merging_teams)
    merge_results(const GANTRY_GRID_CONSTANT merge_problem given) {
  const merge_problem& problem = in_place(&given);
  const bool exists = team_index() < problem.rows;
  const auto row = static_cast<int>(exists ? team_index() : 0), head = row / problem.positions;
  const query_place at{head / problem.heads, head % problem.heads, row % problem.positions};
  const auto logarithm_in = [&](const matrix_view& view) -> float& {
    return static_cast<float*>(view.data)[start_of_row(view, at)];
  };
  wait_and_allow_next_launch();

  const auto logarithms =
      run_of<float, 2>([&](int i) { return exists ? logarithm_in(problem.parts[i].log_sum_exp) : 0; });
  const float larger = fmaxf(logarithms[0], logarithms[1]);
  const auto weights = run_of<float, 2>([&](int i) { return expf(logarithms[i] - base_for(larger)); });
  const float total = weights[0] + weights[1];
  warp_sync();  // All have read what the first lane may now overwrite.
  if (!exists) return;
  if (threadIdx.x == 0 && problem.merged.log_sum_exp.exists())
    logarithm_in(problem.merged.log_sum_exp) = larger + logf(total);

  for (int column = static_cast<int>(threadIdx.x) * run_size; column < problem.columns;
       column += merging_lanes * run_size) {
    const auto run_in = [&](const matrix_view& view, bool is_wanted) {
      return run_place(view.data, view.type, start_of_row(view, at) + column * view.column_stride, view.column_stride,
                       is_wanted ? present_from(column, problem.columns) : 0);
    };
    const auto loaded =
        run_of<loaded_run, 2>([&](int i) { return run_in(problem.parts[i].values, weights[i] != 0).load(); });
    const auto values =
        run_of<run_values, 2>([&](int i) { return values_of(problem.parts[i].values.type, loaded[i]); });
    const auto shares = run_of<float, 2>([&](int i) { return total == 0 ? 0 : weights[i] / total; });
    run_in(problem.merged.values, true).store(run_of<float, run_size>([&](int e) {
      return shares[0] * values[0][e] + shares[1] * values[1][e];
    }));
  }
}

template <>
auto builder<dnn::merge_attention_op>::build(planner& plan, const attributes& /*given*/, const layouts& of)
    -> implementation {
  const dimensions& shape = of.src_0.shape();
  if (shape.size() < 1 || shape.size() > 4) plan.refuse("src_0 has shape ", shape, ", and needs from one to four axes");
  const dimensions of_rows(std::span(shape.begin(), shape.end() - 1)), whole = widened(of.src_0, 4, 0).shape();
  const auto result_of = [&](const char* field, const tensor_layout& values, const char* sums_field,
                             const std::optional<tensor_layout>& sums) {
    plan.working_type(field, values);
    plan.shape(field, values, shape);
    merge_problem::result found{view_of(widened(values, 4, 0))};
    if (plan.exactly(sums_field, sums, data_type::f32, of_rows)) found.log_sum_exp = view_of(widened(*sums, 4, 1));
    return found;
  };
  const merge_problem problem{whole[0] * whole[1] * whole[2],
                              static_cast<int>(whole[1]),
                              static_cast<int>(whole[2]),
                              static_cast<int>(whole[3]),
                              {result_of("src_0", of.src_0, "log_sum_exp_0", of.log_sum_exp_0),
                               result_of("src_1", of.src_1, "log_sum_exp_1", of.log_sum_exp_1)},
                              result_of("dst", of.dst, "log_sum_exp", of.log_sum_exp)};
  plan.output("dst", of.dst, shape);
  if (of.log_sum_exp) plan.output("log_sum_exp", *of.log_sum_exp, of_rows);
  plan.allow_in_place({"src_0", "src_1", "dst", "log_sum_exp_0", "log_sum_exp_1", "log_sum_exp"});
  if (std::max(problem.rows, whole[3]) > most_positions)
    plan.refuse("src_0 has shape ", shape, ", past the limit of 2^29 rows or columns");
  if (problem.rows == 0) return no_launches();

  return {planned_launch(blocks_along_yz(divide_up(problem.rows, merging_teams), block(merging_lanes, merging_teams)),
                         merge_results),
          [problem](const auto& launch, const context& on, const addresses& at) {
            merge_problem bound = problem;
            bound.parts[0].values.data = at.src_0;
            bound.parts[0].log_sum_exp.data = at.log_sum_exp_0;
            bound.parts[1].values.data = at.src_1;
            bound.parts[1].log_sum_exp.data = at.log_sum_exp_1;
            bound.merged.values.data = at.dst;
            bound.merged.log_sum_exp.data = at.log_sum_exp;
            launch(on, bound);
          }};
}

}  // namespace gantry::detail
