// The plan that every operation on the row skeleton shares.
#pragma once

#include <gantry/launch/occupancy.hpp>

#include <functional>

#include "kernels/core/loaded_code.hpp"
#include "kernels/dnn/row_kernel.hpp"
#include "kernels/dnn/row_tuning.hpp"
#include "kernels/dnn/tensor_checks.hpp"

namespace gantry::detail {

template <class Problem>
planned_launch<Problem> plan_teams(std::int64_t rows, team_shape team, void (*kernel)(Problem)) {
  // Part of a GPU may hold smaller clusters than the whole does. The kernel then takes more tiles.
  team.blocks = std::min(team.blocks, usable_cluster_size(capabilities()));
  if (team.blocks > 1) team.blocks = std::min(team.blocks, max_cluster_size(config(block(team.threads)), kernel));
  return {launch_of_teams(rows, team, capabilities().warp_size), kernel};
}

template <class Rule>
class row_plan final : public plan_state {
 public:
  /// Axes `first` up to but not including `last` run along the row. A rule may have two operands of its own.
  row_plan(tensor_checks require, const Rule& rule, const tensor_layout& src, const tensor_layout& dst, int first,
           int last, const std::optional<tensor_layout>& weights = {}, const std::optional<tensor_layout>& biases = {},
           const std::array<operand_memory, 2>& of_rule = {})
      : require_(require) {
    require.working_type("src", src);
    require.working_type("dst", dst);
    if (weights) require.working_type("gamma", *weights);
    if (biases) require.working_type("beta", *biases);
    require.output("dst", dst, src.shape());
    if (src.element_count() == 0) return;

    operands_ = {operand_memory("src", src).in_place(),
                 operand_memory("dst", dst).written().in_place(),
                 {"gamma", weights},
                 {"beta", biases},
                 of_rule[0],
                 of_rule[1]};
    std::tie(problem_.rows, problem_.columns) = rows_and_columns(src, first, last);
    problem_.rule = rule;
    problem_.src = {src, first, last};
    problem_.dst = {dst, first, last};
    if (weights) problem_.weights = {*weights, 0, weights->rank()};
    if (biases) problem_.biases = {*biases, 0, biases->rank()};

    constexpr int general_steps = 4;
    const team_shape team = schedule_rows(capabilities(), problem_.rows, problem_.columns, general_steps).team;
    kernels_.general = plan_with(team, general_steps, rewrite_rows<Rule, scalar_access, general_steps>);

    const data_type type = src.type();
    const auto suits_tuned = [&](const row_operand* operand) { return operand->is_packed(type); };
    if (std::ranges::all_of(packed_operands(problem_), suits_tuned)) {
      kernels_.tuned = with_packed_access(
          type, [&](auto access) { return this->template plan_tuned<typename decltype(access)::type>(); });
    }
  }

  /// `bind_rule` gives the rule the pointers to its own operands, and returns them.
  void run(const context& on, input_pointer src, output_pointer dst, input_pointer weights = {},
           input_pointer biases = {}, const std::function<std::array<const void*, 2>(Rule&)>& bind_rule = {}) const {
    if (!kernels_.has_work()) return;
    row_problem<Rule> problem = problem_;
    problem.src.bind(require_, "src", src);
    problem.dst.bind(require_, "dst", dst);
    problem.weights.bind(require_, "gamma", weights);
    problem.biases.bind(require_, "beta", biases);
    const auto of_rule = bind_rule ? bind_rule(problem.rule) : std::array<const void*, 2>();
    check_overlaps(require_, on, {src.address, dst.address, weights.address, biases.address, of_rule[0], of_rule[1]});
    const auto is_aligned = [](const row_operand* operand) { return are_pack_aligned(operand->data); };
    kernels_.pick(std::ranges::all_of(packed_operands(problem), is_aligned))(on, problem);
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return kernels_.launches(); }

 private:
  using launch_type = planned_launch<row_problem<Rule>>;

  /// Those that the tuned kernel takes a pack at a time.
  static auto packed_operands(const row_problem<Rule>& of) {
    if constexpr (has_residual<Rule>) {
      return std::array{&of.src, &of.dst, &of.weights, &of.rule.residual, &of.rule.sum};
    } else {
      return std::array{&of.src, &of.dst, &of.weights, &of.biases};
    }
  }

  /// A thread adds the sums of its tiles one after another in f32, which is good for no more than so many of them.
  [[nodiscard]] launch_type plan_with(team_shape team, int held_by_thread, void (*kernel)(row_problem<Rule>)) const {
    constexpr std::int64_t most_tiles = 1024;
    const int blocks = std::min(team.blocks, usable_cluster_size(capabilities()));
    const bool is_too_long = problem_.columns > most_tiles * blocks * team.threads * held_by_thread;
    return plan_teams(problem_.rows, team, is_too_long ? rewrite_rows_exactly<Rule> : kernel);
  }

  template <class Access>
  [[nodiscard]] launch_type plan_tuned() const {
    const row_schedule schedule = schedule_rows(capabilities(), problem_.rows, problem_.columns / Access::width);
    const bool shares_a_warp = schedule.team.threads < capabilities().warp_size;
    return plan_with(schedule.team, schedule.steps * Access::width,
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
