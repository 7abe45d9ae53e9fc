// The plan that every operation on the row skeleton shares.
#pragma once

#include <gantry/launch/occupancy.hpp>

#include "kernels/arch/common/loaded_code.hpp"
#include "kernels/dnn/rows/edged_tile.hpp"
#include "kernels/dnn/rows/row_kernel.hpp"
#include "kernels/dnn/rows/row_staging.hpp"
#include "kernels/dnn/rows/row_tuning.hpp"
#include "kernels/dnn/rows/short_rows.hpp"
#include "kernels/dnn/rows/split_rows.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

/// Part of a GPU may hold smaller clusters than the whole does.
template <class Problem>
team_shape usable_team(team_shape team, void (*kernel)(Problem)) {
  team.blocks = std::min(team.blocks, usable_cluster_size(capabilities()));
  if (team.blocks > 1) team.blocks = std::min(team.blocks, max_cluster_size(config(block(team.threads)), kernel));
  return team;
}

/// Where the team has to shrink, the kernel takes more tiles.
template <class Problem>
planned_launch<Problem> plan_teams(std::int64_t rows, team_shape team, void (*kernel)(Problem)) {
  return {launch_of_teams(rows, usable_team(team, kernel), capabilities().warp_size), kernel};
}

/// Plans `kernel_for(type_identity of an edged_tile)`, if such a tile suits the operands and can hold a row. An absent
/// operand does not count.
template <int FewestSteps, int MostSteps, class KernelFor>
auto plan_edged_teams(planner& plan, std::int64_t rows, std::initializer_list<row_operand> operands,
                      KernelFor kernel_for)
    -> std::optional<decltype(plan_teams(rows, {}, with_edged_tile<FewestSteps, MostSteps>({}, 0, kernel_for)))> {
  const element_type type = operands.begin()->type;
  const std::int64_t columns = operands.begin()->columns.extents[0], length = divide_up(columns, run_size);
  const auto suits = [&](const row_operand& each) {
    return each.type.bits == 0 || (each.type == type && each.columns.is_dense() && each.rows.rank == 1);
  };
  if (type.bits != 16 || columns < shortest_cut_row || !std::ranges::all_of(operands, suits)) return std::nullopt;

  // An edge has up to 7 elements, and each needs a lane.
  const row_schedule schedule = schedule_rows(plan, rows, length, {FewestSteps, MostSteps, run_size});
  const auto kernel = with_edged_tile<FewestSteps, MostSteps>(type, schedule.steps, kernel_for);
  const team_shape team = usable_team(schedule.team, kernel);
  if (length > std::int64_t{team.blocks} * team.threads * schedule.steps) return std::nullopt;
  return plan_teams(rows, team, kernel);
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

    staging_ = row_staging(plan, problem_.rows, problem_.columns, operands_of(problem_), outputs);
    kernels_.general = plan_ragged(plan);
    if constexpr (Rule::affine_operands == 0) {
      if (const short_rows few{problem_.rows, problem_.columns}; few.suit(problem_.src, problem_.dst)) {
        kernels_.general = {{few.options(), rewrite_short_rows<Rule>}};
        return;
      }
      const auto kernel_for = []<class Tile>(std::type_identity<Tile>) { return rewrite_rows<Rule, Tile>; };
      if (auto edged = plan_edged_teams<2, 8>(plan, problem_.rows, {problem_.src, problem_.dst}, kernel_for))
        kernels_.general = {*edged};
    }

    const data_type type = src.type();
    const auto is_affine = [&](const row_operand* each) {
      return each == &problem_.weights || each == &problem_.biases;
    };
    const auto suits = [&](data_type affine_type, int pieces_of_pack = 1) {
      return std::ranges::all_of(operands_of(problem_), [&](const row_operand* each) {
        return each->is_vectorizable(is_affine(each) ? affine_type : type,
                                     element_type(type).per_pack() / pieces_of_pack);
      });
    };
    with_vectorized_access(type, [&]<class T>(std::type_identity<vectorized_access<T>>) {
      using access = vectorized_access<T>;
      if (suits(type)) {
        kernels_.tuned = plan_aligned<access>(plan);
      } else if constexpr (Rule::affine_operands > 0 && sizeof(T) == 2) {
        if (suits(data_type::f32)) {
          kernels_.tuned = plan_usual_rows<aligned_tile<access, 4, false, paired_float_access>>(plan);
        } else if (suits(type, 2) || suits(data_type::f32, 2)) {
          kernels_.tuned =
              plan_usual_rows<aligned_tile<half_pack_access<T>, 8, false, half_pack_or_float_access<T>>>(plan);
        }
      }
    });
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
    const run_workspace workspace(require_, on, workspace_bytes());
    staging_.around(on, operands_of(problem), workspace.as<std::byte>(), [&](const context& within) {
      const auto is_aligned = [](const row_operand* operand) { return are_pack_aligned(operand->data); };
      const launch_type& chosen = kernels_.pick(std::ranges::all_of(operands_of(problem), is_aligned));
      problem.spacing_bits = chosen.spacing_bits;
      if (chosen.parts == 0) return chosen.launch(within, problem);

      problem.parts = {chosen.parts, workspace.as<std::byte>() + staging_.workspace_bytes()};
      chosen.launch(within, problem);
      problem.parts.are_summarised = true;
      chosen.launch(chained(within), problem);
    });
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    return staging_.workspace_bytes() + kernels_.workspace_bytes();
  }
  [[nodiscard]] std::vector<launch_report> launches() const { return staging_.launches_around(kernels_.launches()); }

 private:
  struct launch_type {
    planned_launch<row_problem<Rule>> launch;
    int parts = 0;  ///< If there are any, it is launched twice.
    std::size_t summary_bytes = 0;
    int spacing_bits = 0;

    [[nodiscard]] std::size_t workspace_bytes() const { return summary_bytes; }
    [[nodiscard]] std::vector<launch_report> launches() const {
      return std::vector(parts > 0 ? 2 : 1, launch.report());
    }
  };

  static constexpr int outputs = has_residual<Rule> ? 2 : 1;

  /// Returns the operands that have rows, with the outputs first.
  static auto operands_of(row_problem<Rule>& of) {
    if constexpr (has_residual<Rule>) {
      return std::array{&of.dst, &of.rule.sum, &of.src, &of.weights, &of.rule.residual};
    } else {
      return std::array{&of.dst, &of.src, &of.weights, &of.biases};
    }
  }

  /// A thread adds the sums of its tiles one after another in f32, which stays accurate for only so many tiles.
  template <class SplitTile>
  [[nodiscard]] launch_type plan_with(const planner& plan, const row_schedule& schedule,
                                      void (*kernel)(row_problem<Rule>)) const {
    constexpr std::int64_t most_tiles = 1024;
    constexpr int threads = SplitTile::most_threads;
    const std::int64_t length = divide_up(problem_.columns, SplitTile::width);
    const int parts = count_row_parts(plan, schedule, problem_.rows, length, threads, SplitTile::steps);
    const std::size_t bytes = problem_.rows * parts * sizeof(typename Rule::summary);
    if (length <= most_tiles * parts * threads * SplitTile::steps &&
        staging_.workspace_bytes() + bytes <= plan.options.workspace_limit)
      return {
          {blocks_along_yz(problem_.rows * parts, block(threads)), rewrite_split_rows<Rule, SplitTile>}, parts, bytes};

    const int blocks = std::min(schedule.team.blocks, usable_cluster_size(capabilities()));
    const bool is_too_long = length > most_tiles * blocks * schedule.team.threads * schedule.steps;
    return {plan_teams(problem_.rows, schedule.team, is_too_long ? rewrite_rows_exactly<Rule> : kernel), 0, 0,
            schedule.spacing_bits};
  }

  [[nodiscard]] launch_type plan_ragged(planner& plan) {
    using long_tile = ragged_tile<4>;
    const row_schedule schedule = schedule_ragged_rows(plan, problem_.rows, problem_.columns, problem_.dst,
                                                       long_tile::steps, long_tile::most_threads);
    // Only a workspace that is too small for the staging leaves a row unevenly spaced.
    if (std::ranges::any_of(operands_of(problem_), [](const row_operand* each) { return each->columns.rank > 1; }))
      return {plan_teams(problem_.rows, schedule.team, rewrite_rows_exactly<Rule>)};
    return plan_with<long_tile>(
        plan, schedule, schedule.steps == 1 ? rewrite_rows<Rule, ragged_tile<1>> : rewrite_rows<Rule, long_tile>);
  }

  template <class Access>
  [[nodiscard]] launch_type plan_aligned(planner& plan) const {
    const row_schedule schedule = schedule_rows(plan, problem_.rows, problem_.columns / Access::width);
    const bool shares_a_warp = schedule.team.threads < capabilities().warp_size;
    return plan_with<aligned_tile<Access, 4>>(plan, schedule,
                                              shares_a_warp         ? rewrite_rows<Rule, aligned_tile<Access, 2, true>>
                                              : schedule.steps == 2 ? rewrite_rows<Rule, aligned_tile<Access, 2>>
                                              : schedule.steps == 4 ? rewrite_rows<Rule, aligned_tile<Access, 4>>
                                                                    : rewrite_rows<Rule, aligned_tile<Access, 8>>);
  }

  /// For a tile that comes in one size only. It leaves the shortest rows, and those to be split, to the ragged tile.
  template <class Tile>
  [[nodiscard]] std::optional<launch_type> plan_usual_rows(planner& plan) const {
    const std::int64_t length = problem_.columns / Tile::width;
    if (length < capabilities().warp_size || length > max_row_threads * Tile::steps) return std::nullopt;
    return launch_type{plan_teams(problem_.rows,
                                  schedule_rows(plan, problem_.rows, length, {Tile::steps, Tile::steps}).team,
                                  rewrite_rows<Rule, Tile>)};
  }

  checks require_;
  row_problem<Rule> problem_{};
  row_staging staging_;
  kernel_choice<launch_type> kernels_;
};

}  // namespace gantry::detail
