#include <gantry/dnn/layer_norm.hpp>
#include <gantry/dnn/rms_norm.hpp>
#include <gantry/dnn/softmax.hpp>

#include "kernels/dnn/reduce/reduction.hpp"
#include "kernels/dnn/rows/norm_gradient_kernel.hpp"
#include "kernels/dnn/rows/row_plan.hpp"
#include "kernels/dnn/rows/short_rows.hpp"

namespace gantry::detail {

__global__ void __launch_bounds__(short_rows::threads)
    differentiate_short_softmax(const GANTRY_GRID_CONSTANT row_gradient_problem problem) {
  const short_rows own{problem.rows, problem.columns};
  const bool is_logarithm = problem.function == row_function::log_softmax;
  wait_and_allow_next_launch();
  const short_rows::values known = own.load(problem.known, 0), diff = own.load(problem.diff_dst, 0);
  const auto of_row = [](const short_rows::values& held, int row) {
    return run_of<float, short_rows::most_columns>([&](int column) { return held[column][row]; });
  };
  const auto gradients = run_of<fragment<short_rows::most_columns>, run_size>([&](int row) {
    const auto y = of_row(known, row), g = of_row(diff, row);
    return softmax_gradient(is_logarithm, y, g, softmax_terms(is_logarithm, y, g));
  });
  own.store(problem.diff_src,
            [&](int column) { return run_of<float, run_size>([&](int row) { return gradients[row][column]; }); });
}

namespace {

class row_gradient_plan {
 public:
  /// Plans the backward of softmax or of its logarithm.
  row_gradient_plan(planner& plan, row_function function, std::int64_t axis,
                    const dnn::softmax_backward_op::layouts& of)
      : require_(plan), problem_{function} {
    const int first = plan.axis("axis", axis, of.dst.rank());
    if (const auto schedule = plan_rows(plan, "dst", first, first + 1)) {
      launch_.general = plan_teams(problem_.rows, schedule->team,
                                   schedule->steps == 1 ? differentiate_softmax<1> : differentiate_softmax<steps>);
      if (const short_rows few{problem_.rows, problem_.columns};
          few.suit(problem_.known, problem_.diff_dst, problem_.diff_src))
        launch_.general.emplace(few.options(), differentiate_short_softmax);
      const auto kernel_for = []<class Tile>(std::type_identity<Tile>) { return differentiate_edged_softmax<Tile>; };
      if (auto edged = plan_edged_teams<2, 4>(plan, problem_.rows,
                                              {problem_.diff_src, problem_.known, problem_.diff_dst}, kernel_for))
        launch_.general = edged;
    }
  }

  /// Plans the backward of a norm, and finds its operands by their names.
  row_gradient_plan(planner& plan, const row_gradient_problem& settings, std::int64_t begin_norm_axis)
      : require_(plan), problem_(settings) {
    const dimensions& shape = plan.layout_of("src")->shape();
    const int first = plan.axis("begin_norm_axis", begin_norm_axis, shape.size());
    const dimensions outer(std::span(shape.begin(), first)), normalised(std::span(shape.begin() + first, shape.end()));
    plan.epsilon(settings.epsilon);
    for (const auto& [field, operand, wanted, along] : {std::tuple{"mean", &problem_.mean, outer, 0},
                                                        {"variance", &problem_.variance, outer, 0},
                                                        {"gamma", &problem_.gamma, normalised, normalised.size()}}) {
      const tensor_layout* const layout = plan.layout_of(field);
      if (layout == nullptr) continue;
      plan.working_type(field, *layout);
      plan.shape(field, *layout, wanted);
      *operand = {*layout, 0, along};
    }

    if (const auto schedule = plan_rows(plan, "src", first, shape.size())) {
      const auto kernel = schedule->steps == 1 ? differentiate_norm<1> : differentiate_norm<steps>;
      const team_shape team = fullest_team(plan, usable_team(schedule->team, kernel), kernel);
      problem_.teams = count_teams(plan, resident_teams(team, kernel));
      launch_.general = plan_teams(problem_.teams, team, kernel);
      plan_aligned_norm();
    } else {
      plan.ignore({"gamma", "mean", "variance"});
    }
    plan_sums(plan, "diff_gamma", normalised, problem_.gamma_sums, to_diff_gamma_);
    plan_sums(plan, "diff_beta", normalised, problem_.beta_sums, to_diff_beta_);
  }

  void run(const context& on, void* dst, void* diff_dst, void* diff_src) const {
    run(on, {.src = dst, .diff_dst = diff_dst, .diff_src = diff_src});
  }

  void run(const context& on, void* src, void* diff_dst, void* diff_src, void* gamma, void* diff_gamma) const {
    run(on, {.src = src, .diff_dst = diff_dst, .diff_src = diff_src, .gamma = gamma, .diff_gamma = diff_gamma});
  }

  void run(const context& on, const dnn::layer_norm_backward_op::addresses& at) const {
    row_gradient_problem problem = problem_;
    problem.known.data = at.src;
    problem.diff_dst.data = at.diff_dst;
    problem.diff_src.data = at.diff_src;
    problem.gamma.data = at.gamma;
    problem.mean.data = at.mean;
    problem.variance.data = at.variance;

    const run_workspace workspace(require_, on, workspace_bytes());
    std::byte* next = workspace.as<std::byte>() + staging_.workspace_bytes();
    if (to_diff_gamma_) problem.gamma_sums.data = std::exchange(next, next + sums_bytes());
    if (to_diff_beta_) problem.beta_sums.data = std::exchange(next, next + sums_bytes());
    if (launch_.has_work()) {
      staging_.around(on, operands_of(problem), workspace.as<std::byte>(), [&](const context& within) {
        launch_.pick(are_pack_aligned(problem.known.data, problem.diff_dst.data, problem.diff_src.data))(within,
                                                                                                         problem);
      });
    }
    const context following = launch_.has_work() ? chained(on) : on;
    if (to_diff_gamma_) to_diff_gamma_->run(following, problem.gamma_sums.data, at.diff_gamma, next);
    const bool are_apart = to_diff_gamma_ && to_diff_gamma_->workspace_bytes() == 0;
    if (to_diff_beta_)
      to_diff_beta_->run(are_apart ? beside(on) : following, problem.beta_sums.data, at.diff_beta, next);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    std::size_t sums = 0, parts = 0;
    for (const auto* each : {&to_diff_gamma_, &to_diff_beta_}) {
      if (!each->has_value()) continue;
      sums += sums_bytes();
      parts = std::max(parts, (*each)->workspace_bytes());
    }
    return staging_.workspace_bytes() + sums + parts;
  }

  [[nodiscard]] std::vector<launch_report> launches() const {
    std::vector<launch_report> reports = staging_.launches_around(reports_of(launch_));
    append(reports, reports_of(to_diff_gamma_, to_diff_beta_));
    return reports;
  }

 private:
  static constexpr int steps = 2;

  static std::array<row_operand*, 4> operands_of(row_gradient_problem& of) {
    return {&of.diff_src, &of.known, &of.diff_dst, &of.gamma};
  }

  [[nodiscard]] std::int64_t sums_pitch() const { return round_up(problem_.columns, 4); }
  [[nodiscard]] std::size_t sums_bytes() const { return problem_.teams * sums_pitch() * sizeof(float); }

  /// Returns nothing if the tensors are empty.
  std::optional<row_schedule> plan_rows(planner& plan, const char* known_field, int first, int last) {
    const tensor_layout& known = *plan.layout_of(known_field);
    for (const char* field : {known_field, "diff_dst", "diff_src"}) plan.working_type(field, *plan.layout_of(field));
    plan.shape("diff_dst", *plan.layout_of("diff_dst"), known.shape());
    plan.output("diff_src", *plan.layout_of("diff_src"), known.shape());
    plan.allow_in_place({known_field, "diff_dst", "diff_src"});
    if (known.element_count() == 0) return std::nullopt;

    std::tie(problem_.rows, problem_.columns) = rows_and_columns(known, first, last);
    problem_.known = {known, first, last};
    problem_.diff_dst = {*plan.layout_of("diff_dst"), first, last};
    problem_.diff_src = {*plan.layout_of("diff_src"), first, last};
    staging_ = row_staging(plan, problem_.rows, problem_.columns, operands_of(problem_), 1,
                           /*sums_columns=*/plan.layout_of("diff_gamma") != nullptr);
    if (std::ranges::any_of(operands_of(problem_), [](const row_operand* each) { return each->columns.rank > 1; }))
      plan.refuse_unsupported(
          "the normalised axes are not evenly spaced, which needs a workspace; raise workspace_limit");

    const row_schedule schedule =
        schedule_ragged_rows(plan, problem_.rows, problem_.columns, problem_.diff_src, steps, max_row_threads);
    problem_.spacing_bits = schedule.spacing_bits;
    return schedule;
  }

  void plan_aligned_norm() {
    const element_type type = problem_.known.type;
    const std::int64_t threads =
        round_up(divide_up(problem_.columns / run_size, aligned_steps), capabilities().warp_size);
    const std::int64_t stride = problem_.diff_src.rows.strides[0];
    const std::array tensors{&problem_.known, &problem_.diff_dst, &problem_.diff_src};
    const auto suits = [&](const row_operand* each) {
      return each->type == type && each->columns.is_dense() && each->rows.rank == 1;
    };
    const bool keeps_its_head = problem_.teams == problem_.rows || problem_.teams * stride % run_size == 0;
    if (!type.has_bits(16) || problem_.columns < 512 || threads > max_row_threads || !keeps_its_head ||
        !std::ranges::all_of(tensors, suits))
      return;
    const auto launch_of = [&]<bool HasEdges>() {
      return plan_teams(problem_.teams, {static_cast<int>(threads), 1},
                        type == data_type::f16 ? differentiate_aligned_norm<f16, HasEdges>
                                               : differentiate_aligned_norm<bf16, HasEdges>);
    };
    launch_.general = launch_of.operator()<true>();
    if (std::ranges::all_of(tensors, [&](const row_operand* each) { return each->is_vectorizable(type); }))
      launch_.tuned = launch_of.operator()<false>();
  }

  /// A cluster lies within one group of multiprocessors, so only the driver knows how many fit.
  static std::int64_t resident_teams(team_shape team, void (*kernel)(row_gradient_problem)) {
    if (team.blocks == 1) return std::int64_t{max_row_threads / team.threads} * capabilities().multiprocessors;
    const std::int64_t blocks = max_cooperative_grid(config(block(team.threads), cluster(team.blocks)), kernel);
    return std::max<std::int64_t>(blocks / team.blocks, 1);
  }

  /// In a cluster, blocks of half the size may fill a multiprocessor better, and they wait at different times.
  static team_shape fullest_team(const planner& plan, team_shape team, void (*kernel)(row_gradient_problem)) {
    const team_shape halved{static_cast<int>(round_up(team.threads / 2, capabilities().warp_size)), 2 * team.blocks};
    const bool may_halve = team.blocks > 1 && plan.options.kernel.cluster_size == 0 &&
                           halved.blocks <= most_splits(capabilities()) &&
                           usable_team(halved, kernel).blocks == halved.blocks;
    return may_halve && resident_teams(halved, kernel) > resident_teams(team, kernel) ? halved : team;
  }

  /// Returns as many teams as the device holds. In a multiple of 8, the rows of each have the same head.
  [[nodiscard]] std::int64_t count_teams(const planner& plan, std::int64_t resident) const {
    constexpr std::int64_t most_rows = 2048;  // A thread adds them one after another, in f32.
    std::int64_t teams = resident * divide_up(problem_.rows, resident * most_rows);
    if (teams > run_size && !problem_.diff_src.is_vectorizable(problem_.diff_src.type)) teams -= teams % run_size;
    if (plan.layout_of("diff_gamma") == nullptr) return std::min(teams, problem_.rows);
    const std::size_t fitting =
        (plan.options.workspace_limit - staging_.workspace_bytes()) / 4 / sizeof(float) / sums_pitch();
    return static_cast<std::int64_t>(std::clamp<std::size_t>(fitting, 1, std::min(teams, problem_.rows)));
  }

  void plan_sums(planner& plan, const char* field, const dimensions& normalised, row_operand& of_teams,
                 std::optional<planned_reduction>& reduction) const {
    const tensor_layout* const sums = plan.layout_of(field);
    if (sums == nullptr) return;
    plan.output(field, *sums, normalised);
    of_teams = {{data_type::f32, {problem_.teams, problem_.columns}, {sums_pitch(), 1}}, 1, 2};

    // If all the axes are normalised, there is one team, and perhaps no room for an axis of teams.
    const int rank = std::min(normalised.size() + 1, max_rank);
    const tensor_layout dense = widened({data_type::f32, normalised}, rank, 0);
    std::vector<std::int64_t> shape(dense.shape().begin(), dense.shape().end());
    std::vector<std::int64_t> strides(dense.strides().begin(), dense.strides().end());
    if (rank > normalised.size()) shape[0] = problem_.teams, strides[0] = sums_pitch();
    reduction.emplace(plan, dnn::reduce_function::sum, named_layout{"the workspace", {data_type::f32, shape, strides}},
                      named_layout{field, widened(*sums, rank, 0)}, reduction_options{.has_padded_src = true});
  }

  checks require_;
  row_gradient_problem problem_;
  row_staging staging_;
  kernel_choice<planned_launch<row_gradient_problem>> launch_;
  std::optional<planned_reduction> to_diff_gamma_, to_diff_beta_;
};

}  // namespace

template <>
auto builder<dnn::softmax_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return row_gradient_plan(plan, row_function::softmax, given.axis, of);
}

template <>
auto builder<dnn::log_softmax_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return row_gradient_plan(plan, row_function::log_softmax, given.axis, of);
}

template <>
auto builder<dnn::layer_norm_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  plan.presence("gamma", of.gamma, "use_affine", given.use_affine);
  plan.presence("diff_beta", of.diff_beta, "use_affine", given.use_affine);
  plan.presence("diff_gamma", of.diff_gamma, "use_affine", given.use_affine);
  return row_gradient_plan(plan, {row_function::layer_norm, given.epsilon, given.variance_as_inverse_deviation},
                           given.begin_norm_axis);
}

template <>
auto builder<dnn::rms_norm_backward_op>::build(planner& plan, const attributes& given, const layouts& /*of*/)
    -> implementation {
  return row_gradient_plan(plan, {row_function::rms_norm, given.epsilon}, given.begin_norm_axis);
}

}  // namespace gantry::detail
