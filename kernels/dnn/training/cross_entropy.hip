// A team holds a row of logits in its registers, as softmax's does, and writes their gradient from there.
#include <gantry/dnn/cross_entropy.hpp>

#include "kernels/core/strided_matrix.hpp"
#include "kernels/dnn/reduce/reduction.hpp"
#include "kernels/dnn/rows/row_plan.hpp"
#include "kernels/dnn/softmax/softmax_rule.hpp"

namespace gantry::detail {

struct loss_problem {
  std::int64_t rows, classes, ignore_index;
  float smoothing;
  int spacing_bits;
  row_operand logits, diff_logits;
  strided_matrix labels, diff_loss;
  strided_matrix losses;  ///< Those of the rows, each of which has been multiplied by the share.
  float* share;           ///< For a mean, this is one over the count of rows that are not ignored.
};

constexpr int counting_threads = 1024;

__global__ void __launch_bounds__(counting_threads) count_labels(const GANTRY_GRID_CONSTANT loss_problem given) {
  const loss_problem& problem = in_place(&given);
  wait_and_allow_next_launch();
  std::int64_t count = 0;
#pragma unroll 8
  for (std::int64_t row = threadIdx.x; row < problem.rows; row += blockDim.x)
    count += problem.labels.at(row) != problem.ignore_index ? 1 : 0;
  count = block_reduce(count, std::int64_t{0}, [](std::int64_t own) { return warp_sum(own); });
  if (threadIdx.x == 0) *problem.share = 1 / static_cast<float>(count);
}

struct logit_summary {
  softmax_rule::summary of_exponentials;
  float mean;
};

template <class Tile>
__global__ void __launch_bounds__(Tile::most_threads, Tile::resident_blocks)
    cross_entropy_rows(const GANTRY_GRID_CONSTANT loss_problem given) {
  const loss_problem& problem = in_place(&given);
  const std::int64_t row = team_index();
  if (row >= problem.rows) return;
  logit_summary summary{softmax_rule::empty(), 0};
  const team_reduction across_team(summary);
  const typename Tile::row_type logits(problem.logits, row), diff_logits(problem.diff_logits, row);
  const auto offset_in = [&](const row_operand& of, int column) {
    return row * of.rows.strides[0] + column * of.columns.strides[0];
  };
  const float per_class = 1 / static_cast<float>(problem.classes);
  Tile tile(diff_logits.exists() ? diff_logits : logits, problem.spacing_bits);
  wait_and_allow_next_launch();

  // 1. Summarise. The label's logit is read before any thread can overwrite it.
  const int label = problem.labels.at(row);
  std::int64_t start = 0;
  for (;; start += tile.length()) {
    tile.load(logits, start, problem.classes, softmax_rule::padding);
    // In the other order, the compiler would keep all widened values for the second loop, and spill.
    if (problem.smoothing > 0) tile.for_each_in_row([&](float x) { summary.mean += x * per_class; });
    summary.of_exponentials = softmax_rule::fold(summary.of_exponentials, tile);
    if (tile.is_last(start, problem.classes)) break;
  }
  const bool is_ignored = label == problem.ignore_index, is_class = label >= 0 && label < problem.classes;
  const float of_label =
      is_class ? scalar_access{problem.logits.type}.load(problem.logits.data, offset_in(problem.logits, label))
               : std::numeric_limits<float>::quiet_NaN();
  summary.mean += std::isnan(of_label) ? of_label : 0;  // This also keeps that load ahead of the reduction.
  summary = across_team(summary, [lanes = tile.lanes()](logit_summary own) {
    return logit_summary{softmax_rule::across_warp(own.of_exponentials, lanes), warp_sum(own.mean, lanes)};
  });
  const float origin = softmax_rule::origin(summary.of_exponentials.max), sum = summary.of_exponentials.sum;
  const float share = problem.share != nullptr ? *problem.share : 1, kept = 1 - problem.smoothing;
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    const float loss = logf(sum) + kept * (origin - of_label) +
                       (problem.smoothing > 0 ? problem.smoothing * (origin - summary.mean) : 0);
    problem.losses.store(row, 0, (is_ignored ? 0 : loss) * share);
  }
  if (!diff_logits.exists()) return;

  // 2. The gradient, backwards, as the last tile is still in registers. The label's owner then stores that one again.
  const float weight = !is_class ? of_label : share * (problem.diff_loss.exists() ? problem.diff_loss.load(row) : 1);
  const float factor = weight / sum, spread = weight * problem.smoothing * per_class;
  const auto gradient_of = [&](float x) { return is_ignored ? 0 : fmaf(fast_exp(x - origin), factor, -spread); };
  for (;;) {
    tile.template store<0>(diff_logits, gradient_of, logits, logits);
    if (is_class && !is_ignored && tile.holds(label)) {
      scalar_access{problem.diff_logits.type}.store_element(
          problem.diff_logits.data, offset_in(problem.diff_logits, label), gradient_of(of_label) - weight * kept);
    }
    if (start == 0) return;
    tile.load(logits, start -= tile.length(), problem.classes, softmax_rule::padding);
  }
}

namespace {

/// Its workspace holds the share, the rows' losses, and then the reduction's own.
class planned_cross_entropy {
 public:
  planned_cross_entropy(planner& plan, const loss_problem& shape, dnn::loss_reduction reduction,
                        const tensor_layout& loss)
      : problem_(shape) {
    const tensor_layout of_rows(data_type::f32, {shape.rows});
    problem_.losses = reduction == dnn::loss_reduction::none ? loss : of_rows;
    if (reduction != dnn::loss_reduction::none) {
      // The mean of no rows is NaN.
      const bool is_mean = shape.rows == 0 && reduction == dnn::loss_reduction::mean;
      sum_.emplace(plan, is_mean ? dnn::reduce_function::mean : dnn::reduce_function::sum,
                   named_layout{"the workspace", of_rows}, named_layout{"loss", {loss.type(), {1}}});
    }
    if (shape.rows == 0) return;
    if (reduction == dnn::loss_reduction::mean)
      count_.emplace(config(grid(1), block(std::min<std::int64_t>(round_up(shape.rows, 64), counting_threads))),
                     count_labels);

    using ragged = ragged_tile<4>;
    const row_operand& written = shape.diff_logits.type.bits != 0 ? shape.diff_logits : shape.logits;
    const row_schedule general =
        schedule_ragged_rows(plan, shape.rows, shape.classes, written, ragged::steps, ragged::most_threads);
    problem_.spacing_bits = general.spacing_bits;
    rows_.general = plan_teams(shape.rows, general.team,
                               general.steps == 1 ? cross_entropy_rows<ragged_tile<1>> : cross_entropy_rows<ragged>);
    const element_type type = shape.logits.type;
    if (shape.classes < 4096) return;
    const auto kernel_for = []<class Tile>(std::type_identity<Tile>) { return cross_entropy_rows<Tile>; };
    if (auto edged = plan_edged_teams<8, 8>(plan, shape.rows, {shape.logits, shape.diff_logits}, kernel_for))
      rows_.general = edged;
    if (!shape.logits.is_vectorizable(type) || !shape.diff_logits.is_vectorizable(type)) return;
    const row_schedule tuned = schedule_rows(plan, shape.rows, shape.classes / type.per_pack(), {8, 8});
    rows_.tuned =
        plan_teams(shape.rows, tuned.team, with_vectorized_access(type, []<class Access>(std::type_identity<Access>) {
                     return cross_entropy_rows<aligned_tile<Access, 8>>;
                   }));
  }

  void run(const context& on, const dnn::cross_entropy_op::addresses& at) const {
    const run_workspace workspace({dnn::cross_entropy_op::name}, on, workspace_bytes());
    loss_problem bound = problem_;
    bound.logits.data = at.logits;
    bound.diff_logits.data = at.diff_logits;
    bound.labels.data = at.labels;
    bound.diff_loss.data = at.diff_loss;
    bound.losses.data = sum_ ? workspace.as<std::byte>() + share_bytes : at.loss;
    bound.share = count_ ? workspace.as<float>() : nullptr;
    if (count_) (*count_)(on, bound);
    if (rows_.has_work()) rows_.pick(are_pack_aligned(at.logits, at.diff_logits))(count_ ? chained(on) : on, bound);
    if (sum_)
      sum_->run(rows_.has_work() ? chained(on) : on, bound.losses.data, at.loss,
                workspace.as<std::byte>() + own_bytes());
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    return sum_ ? own_bytes() + sum_->workspace_bytes() : 0;
  }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(count_, rows_, sum_); }

 private:
  static constexpr std::size_t share_bytes = 16;

  [[nodiscard]] std::size_t own_bytes() const {
    return share_bytes + round_up(bytes_of(data_type::f32, problem_.rows), 16);
  }

  loss_problem problem_;
  std::optional<planned_launch<loss_problem>> count_;
  kernel_choice<planned_launch<loss_problem>> rows_;
  std::optional<planned_reduction> sum_;
};

}  // namespace

template <>
auto builder<dnn::cross_entropy_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  plan.choice("reduction", given.reduction, {"mean", "sum", "none"});
  plan.fraction("label_smoothing", given.label_smoothing);
  const auto [rows, classes] = plan.logits("logits", of.logits);
  const bool is_by_rows = given.reduction == dnn::loss_reduction::none;
  loss_problem shape{.rows = rows,
                     .classes = classes,
                     .ignore_index = given.ignore_index,
                     .smoothing = given.label_smoothing,
                     .logits = {of.logits, 1, 2},
                     .labels = plan.indices("labels", of.labels, {rows})};
  plan.working_type("loss", of.loss);
  is_by_rows ? plan.output("loss", of.loss, {rows}) : plan.number("loss", of.loss);
  if (of.diff_logits) {
    plan.working_type("diff_logits", *of.diff_logits);
    plan.output("diff_logits", *of.diff_logits, of.logits.shape());
    plan.allow_in_place({"logits", "diff_logits"});
    shape.diff_logits = {*of.diff_logits, 1, 2};
  }
  if (of.diff_loss) {
    plan.working_type("diff_loss", *of.diff_loss);
    if (!is_by_rows) plan.number("diff_loss", *of.diff_loss);
    shape.diff_loss =
        plan.broadcast("diff_loss", is_by_rows ? *of.diff_loss : tensor_layout(of.diff_loss->type(), {1}), {rows});
  }
  return planned_cross_entropy(plan, shape, given.reduction, of.loss);
}

}  // namespace gantry::detail
