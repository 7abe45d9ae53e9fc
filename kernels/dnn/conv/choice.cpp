// Chooses a convolution's kernels.
#include "kernels/dnn/conv/depthwise/kernels.hpp"
#include "kernels/dnn/conv/halo/steps.hpp"
#include "kernels/dnn/conv/implicit_gemm/builder.hpp"
#include "kernels/dnn/conv/implicit_gemm/rewrites.hpp"
#include "kernels/dnn/conv/implicit_gemm/steps.hpp"
#include "kernels/dnn/conv/shared_steps.hpp"
#include "kernels/dnn/conv/small_groups/kernels.hpp"
#include "kernels/dnn/conv/taps.hpp"

namespace gantry::detail {

convolution_steps general_steps(planner& plan, const convolution& shape) {
  convolution_steps steps;
  shape.task == convolution_task::correlate
      ? add_direct_correlation(plan, shape, {shape}, plan_direct_correlation(plan, shape), steps)
      : steps.add({shape}, plan_direct_convolution(plan, shape));
  return steps;
}

std::optional<convolution_steps> tuned_steps(planner& plan, const convolution& shape, config_chooser choose) {
  const bool wants_gemm = choose != nullptr;
  if (!wants_gemm) choose = [&](const auto& configs) { return chosen_of(plan, configs); };
  const auto none = [&](const char* reason) {
    plan.rule_out("each result has a thread of its own, since ", reason);
    return std::nullopt;
  };
  if (shape.input.is_empty() || shape.output.is_empty()) return std::nullopt;
  const bool is_long = shape.task != convolution_task::correlate &&
                       depth_of(shape) > most_depth(shape.input_types(), shape.weight_types(), shape.output.type);
  if (shape.input_zero_point.exists() || shape.weight_zero_points.exists())
    return none("there are zero points; use symmetric integers");

  if (!is_long && should_merge_phases(shape) && implicit_gemm_builder::suits(plan.arch(), shape))
    return merged_phase_steps(plan, shape, choose);
  const point& strides = shape.over.strides;
  if (shape.task == convolution_task::scatter &&
      (std::ranges::max(strides) > most_phases || volume_of(strides) > most_phases))
    return none("the strides make more than 64 phases; use smaller strides, or one group and no dilation");

  if (is_long) {
    if (auto steps = long_window_steps(plan, shape, choose)) return steps;
    return none("a window is too long for one running sum; split its channels, and add the results");
  }
  const bool is_huge = shape.output.size() / shape.groups >= 1 << 30 || shape.taps() * shape.groups >= 1 << 20 ||
                       shape.output.size() >= (std::int64_t{1} << 42) / std::max<std::int64_t>(shape.taps(), 1);
  if (shape.is_depthwise() && shape.has_plain_floats() && (shape.task != convolution_task::correlate || !is_huge))
    return depthwise_steps(plan, shape);

  const bool suits_matrix_cores =
      plan.arch().has_mma(shape.input.type) && (shape.input.type != data_type::f32 || plan.options.allow_tf32);
  const bool are_groups_small =
      shape.task == convolution_task::correlate ? suits_small_group_correlation(shape) : has_small_groups(shape);
  if (!wants_gemm && suits_matrix_cores && has_few_inputs(shape)) return few_input_steps(plan, shape);
  if (auto steps = wants_gemm ? std::nullopt : halo_steps(plan, shape)) return steps;
  if (!wants_gemm && suits_matrix_cores && are_groups_small) return small_group_steps(plan, shape);

  if (const auto swapped = with_windows_on_output(shape);
      swapped && implicit_gemm_builder::suits(plan.arch(), *swapped))
    return gemm_steps(plan, *swapped, 1, choose);
  convolution merged = shape;
  merged.groups /= groups_to_merge(plan.arch(), shape);
  if (!implicit_gemm_builder::suits(plan.arch(), merged))
    return none("no GEMM suits these channels and types; use floats, and 16 weights or more for each group");
  return gemm_steps(plan, {shape}, shape.groups / merged.groups, choose);
}

}  // namespace gantry::detail
