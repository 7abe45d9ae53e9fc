// Group norm runs on the channel skeleton, except where a group is one contiguous row, as it is with the channels
// first. The forward is then a layer norm whose gamma and beta change only from plane to plane, and reads src once.
#include <gantry/dnn/group_norm.hpp>

#include "kernels/dnn/norm/channel_norm.hpp"
#include "kernels/dnn/norm/layer_norm_rule.hpp"
#include "kernels/dnn/rows/row_plan.hpp"

namespace gantry::detail {

/// The columns of gamma and beta have two axes here: the plane, with a stride of 0, and the group's channels. A plane
/// must be as long as a run, so that a run meets at most two.
struct plane_tile : ragged_tile<4> {
  using ragged_tile::ragged_tile;
  static constexpr bool has_affine_rows = true;

  __device__ static void prefetch(const ragged_row& /*few*/) {}

  template <int /*AffineOperands*/, class OutputOf>
  __device__ __forceinline__ void store(const ragged_row& row, OutputOf output_of, const ragged_row& weights,
                                        const ragged_row& biases) const {
    store_runs(row, [&](int i, const run_values& held) GANTRY_INLINE_LAMBDA {
      if (!weights.exists()) return run_of<float, run_size>([&](int e) { return output_of(held[e]); });
      const index_map& columns = weights.operand.columns;
      const auto first = static_cast<int>(first_column(i)), plane = static_cast<int>(columns.extents[0]);
      const int channel = static_cast<int>(static_cast<unsigned>(std::max(first, 0)) / plane),
                in_first = (channel + 1) * plane - first, last = static_cast<int>(columns.extents[1]) - 1;
      const auto both_of = [&](const ragged_row& of) {
        return load_working<2>(of.operand.data, of.operand.type, [&](int next) {
          return of.start + std::min(channel + next, last) * of.operand.columns.strides[1];
        });
      };
      const auto by = both_of(weights), plus = both_of(biases);
      return run_of<float, run_size>([&](int e) {
        return output_of(held[e]) * (e < in_first ? by[0] : by[1]) + (e < in_first ? plus[0] : plus[1]);
      });
    });
  }
};

namespace {

class planned_group_rows {
 public:
  /// Returns nothing unless each group is a row that a team can hold. The operands must have been checked.
  static std::optional<planned_group_rows> of(planner& plan, const dnn::group_norm_attributes& given,
                                              const dnn::group_norm_op::layouts& operands) {
    const dimensions& shape = operands.src.shape();
    if (given.data_format != dnn::data_format::ncx || operands.src.element_count() == 0) return std::nullopt;
    const std::int64_t channels = shape[1] / given.groups, rows = shape[0] * given.groups,
                       columns = operands.src.element_count() / rows, plane = columns / channels;
    row_problem<layer_norm_rule> problem{rows, columns, {given.epsilon, given.variance_as_inverse_deviation}};
    const auto in_groups = [&](const tensor_layout& layout, std::int64_t group_stride, std::int64_t sample_stride) {
      row_operand made;
      made.type = layout.type();
      made.rows.add_outer(given.groups, group_stride);
      made.rows.add_outer(shape[0], sample_stride);
      return made;
    };
    for (const auto& [layout, operand] : {std::pair{&operands.src, &problem.src}, {&operands.dst, &problem.dst}}) {
      if (!row_operand(*layout, 1, shape.size()).columns.is_dense()) return std::nullopt;
      *operand = in_groups(*layout, columns, layout->strides()[0]);
      operand->columns.add_outer(columns, 1);
    }
    if (plane < run_size || columns < shortest_cut_row) return std::nullopt;
    for (const auto& [layout, operand] :
         {std::pair{&operands.gamma, &problem.weights}, {&operands.beta, &problem.biases}}) {
      if (!layout->has_value()) continue;
      const std::int64_t stride = (*layout)->strides()[0];
      *operand = in_groups(**layout, channels * stride, 0);
      operand->columns = {2, {plane, channels}, {0, stride}};
    }
    if (operands.mean) problem.rule.mean = {*operands.mean, 2, 2};
    if (operands.variance) problem.rule.variance = {*operands.variance, 2, 2};

    const auto kernel = rewrite_rows<layer_norm_rule, plane_tile>;
    const row_schedule schedule =
        schedule_ragged_rows(plan, rows, columns, problem.dst, plane_tile::steps, plane_tile::most_threads);
    const team_shape team = usable_team(schedule.team, kernel);
    if (columns > std::int64_t{team.blocks} * plane_tile::most_threads * plane_tile::steps * run_size)
      return std::nullopt;
    return planned_group_rows(problem, plan_teams(rows, team, kernel));
  }

  void run(const context& on, const dnn::group_norm_op::addresses& at) const {
    row_problem<layer_norm_rule> bound = problem_;
    bound.src.data = at.src;
    bound.dst.data = at.dst;
    bound.weights.data = at.gamma;
    bound.biases.data = at.beta;
    bound.rule.bind(at);
    launch_(on, bound);
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return launch_.launches(); }

 private:
  planned_group_rows(const row_problem<layer_norm_rule>& problem, planned_launch<row_problem<layer_norm_rule>> launch)
      : problem_(problem), launch_(std::move(launch)) {}

  row_problem<layer_norm_rule> problem_;
  planned_launch<row_problem<layer_norm_rule>> launch_;
};

channel_norm_plan plan_group_norm(planner& plan, channel_norm_kind kind, const dnn::group_norm_attributes& given) {
  return {plan, {kind, given.epsilon, given.variance_as_inverse_deviation}, given.data_format, given.groups};
}

}  // namespace

template <>
auto builder<dnn::group_norm_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.presence("gamma", of.gamma, "use_affine", given.use_affine);
  plan.presence("beta", of.beta, "use_affine", given.use_affine);
  plan.presence("mean", of.mean, "keep_stats", given.keep_stats);
  plan.presence("variance", of.variance, "keep_stats", given.keep_stats);
  channel_norm_plan by_channels = plan_group_norm(plan, channel_norm_kind::training, given);
  if (auto by_rows = planned_group_rows::of(plan, given, of)) return *by_rows;
  return by_channels;
}

template <>
auto builder<dnn::group_norm_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  plan.presence("gamma", of.gamma, "use_affine", given.use_affine);
  return plan_group_norm(plan, channel_norm_kind::backward, given);
}

}  // namespace gantry::detail
