// The plan that every operation on the row skeleton shares.
#pragma once

#include <gantry/launch/occupancy.hpp>

#include "kernels/arch/common/loaded_code.hpp"
#include "kernels/dnn/rows/row_kernel.hpp"
#include "kernels/dnn/rows/row_tuning.hpp"
#include "kernels/dnn/rows/split_rows.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

template <class Problem>
planned_launch<Problem> plan_teams(std::int64_t rows, team_shape team, void (*kernel)(Problem)) {
  // Part of a GPU may hold smaller clusters than the whole does. The kernel then takes more tiles.
  team.blocks = std::min(team.blocks, usable_cluster_size(capabilities()));
  if (team.blocks > 1) team.blocks = std::min(team.blocks, max_cluster_size(config(block(team.threads)), kernel));
  return {launch_of_teams(rows, team, capabilities().warp_size), kernel};
}

template <class Rule>
class row_plan {
 public:
  /// Axes `first` up to but not including `last` run along the row. `of` is the operation's struct of layouts. It has
  /// src and dst, and it has gamma and beta if the rule takes them.
  template <class Layouts>
  row_plan(planner& plan, const Rule& rule, const Layouts& of, int first, int last)
      : require_{plan.operation}, problem_{.rule = rule} {
    const tensor_layout& src = of.src;
    plan.working_type("src", src);
    plan.working_type("dst", of.dst);
    const auto affine = [&](const char* field, const std::optional<tensor_layout>& layout) {
      if (layout) plan.working_type(field, *layout);
      return layout && src.element_count() > 0 ? row_operand(*layout, 0, layout->rank()) : row_operand();
    };
    if constexpr (Rule::affine_operands > 0) problem_.weights = affine("gamma", of.gamma);
    if constexpr (Rule::affine_operands > 1) problem_.biases = affine("beta", of.beta);
    plan.output("dst", of.dst, src.shape());
    plan.allow_in_place({"src", "dst"});
    if (src.element_count() == 0) return;

    std::tie(problem_.rows, problem_.columns) = rows_and_columns(src, first, last);
    problem_.src = {src, first, last};
    problem_.dst = {of.dst, first, last};

    constexpr int general_steps = 4;
    const row_schedule schedule = schedule_rows(plan, problem_.rows, problem_.columns, general_steps);
    kernels_.general = plan_with<scalar_access>(plan, schedule, rewrite_rows<Rule, scalar_access, general_steps>);

    const data_type type = src.type();
    const auto suits_tuned = [&](const row_operand* operand) { return operand->is_vectorizable(type); };
    if (std::ranges::all_of(vectorized_operands(problem_), suits_tuned)) {
      kernels_.tuned = with_vectorized_access(
          type, [&](auto access) { return this->template plan_tuned<typename decltype(access)::type>(plan); });
    }
  }

  /// A rule that has operands of its own takes their addresses in its `bind`.
  template <class Addresses>
  void run(const context& on, const Addresses& at) const {
    row_problem<Rule> problem = problem_;
    problem.src.data = at.src;
    problem.dst.data = at.dst;
    if constexpr (Rule::affine_operands > 0) problem.weights.data = at.gamma;
    if constexpr (Rule::affine_operands > 1) problem.biases.data = at.beta;
    if constexpr (requires { problem.rule.bind(at); }) problem.rule.bind(at);
    const auto is_aligned = [](const row_operand* operand) { return are_pack_aligned(operand->data); };
    const launch_type& chosen = kernels_.pick(std::ranges::all_of(vectorized_operands(problem), is_aligned));
    if (chosen.parts == 0) return chosen.launch(on, problem);

    const run_workspace workspace(require_, on, workspace_bytes());
    problem.parts = {chosen.parts, workspace.as<void>()};
    chosen.launch(on, problem);
    problem.parts.are_summarised = true;
    chosen.launch(chained(on), problem);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return kernels_.workspace_bytes(); }

  [[nodiscard]] std::vector<launch_report> launches() const { return kernels_.launches(); }

 private:
  struct launch_type {
    planned_launch<row_problem<Rule>> launch;
    int parts = 0;  ///< If there are any, it is launched twice.
    std::size_t summary_bytes = 0;

    [[nodiscard]] std::size_t workspace_bytes() const { return summary_bytes; }
    [[nodiscard]] std::vector<launch_report> launches() const {
      return std::vector(parts > 0 ? 2 : 1, launch.report());
    }
  };

  /// Returns the operands that the vectorised kernel reads or writes in packs.
  static auto vectorized_operands(const row_problem<Rule>& of) {
    if constexpr (has_residual<Rule>) {
      return std::array{&of.src, &of.dst, &of.weights, &of.rule.residual, &of.rule.sum};
    } else {
      return std::array{&of.src, &of.dst, &of.weights, &of.biases};
    }
  }

  /// A thread adds the sums of its tiles one after another in f32, which stays accurate for only so many tiles.
  template <class Access>
  [[nodiscard]] launch_type plan_with(const planner& plan, const row_schedule& schedule,
                                      void (*kernel)(row_problem<Rule>)) const {
    constexpr std::int64_t most_tiles = 1024;
    const std::int64_t length = problem_.columns / Access::width;
    const int parts = count_row_parts(plan, schedule, problem_.rows, length, max_row_threads, split_row_steps);
    const std::size_t bytes = problem_.rows * parts * sizeof(typename Rule::summary);
    if (length <= most_tiles * parts * max_row_threads * split_row_steps && bytes <= plan.options.workspace_limit)
      return {{blocks_along_yz(problem_.rows * parts, block(max_row_threads)), rewrite_split_rows<Rule, Access>},
              parts,
              bytes};

    const int blocks = std::min(schedule.team.blocks, usable_cluster_size(capabilities()));
    const bool is_too_long = length > most_tiles * blocks * schedule.team.threads * schedule.steps;
    return {plan_teams(problem_.rows, schedule.team, is_too_long ? rewrite_rows_exactly<Rule> : kernel)};
  }

  template <class Access>
  [[nodiscard]] launch_type plan_tuned(planner& plan) const {
    const row_schedule schedule = schedule_rows(plan, problem_.rows, problem_.columns / Access::width);
    const bool shares_a_warp = schedule.team.threads < capabilities().warp_size;
    return plan_with<Access>(plan, schedule,
                             shares_a_warp         ? rewrite_rows<Rule, Access, 2, true>
                             : schedule.steps == 2 ? rewrite_rows<Rule, Access, 2>
                             : schedule.steps == 4 ? rewrite_rows<Rule, Access, 4>
                                                   : rewrite_rows<Rule, Access, 8>);
  }

  checks require_;
  row_problem<Rule> problem_{};
  kernel_choice<launch_type> kernels_;
};

}  // namespace gantry::detail
