#include "kernels/dnn/conv/implicit_gemm/steps.hpp"
#include "kernels/dnn/conv/implicit_gemm/builder.hpp"
#include "kernels/dnn/conv/implicit_gemm/rewrites.hpp"
#include "kernels/dnn/conv/shared_steps.hpp"
#include "kernels/dnn/conv/taps.hpp"

namespace gantry::detail {

convolution_steps merged_phase_steps(planner& plan, const convolution& shape, const config_chooser& choose) {
  convolution_steps steps;
  const placed_convolution sums = with_phases_as_channels(plan.arch(), {shape}, steps);
  const placed_convolution part =
      should_fold_taps(plan.arch(), sums) ? with_taps_as_channels(plan.arch(), sums, steps) : sums;
  implicit_gemm_builder(plan, part, choose, steps).add_gather(part);
  add_spreading(plan, {shape}, &sums, steps);
  return steps;
}

std::optional<convolution_steps> long_window_steps(planner& plan, const convolution& shape,
                                                   const config_chooser& choose) {
  constexpr std::int64_t most_parts = 256;
  if (shape.groups > 1 || !shape.has_plain_floats()) return std::nullopt;
  const std::int64_t inputs = shape.input.channels, outputs = shape.output.channels,
                     most_inputs = most_depth(shape.input_types(), shape.weight_types(), data_type::f32) /
                                   (depth_of(shape) / inputs);
  std::int64_t kept = most_inputs;
  while (kept > 0 && inputs % kept != 0) --kept;
  if (kept * most_parts < inputs) return std::nullopt;

  convolution_steps steps;
  for (const placed_convolution& phase : gathers_of({shape})) {
    if (phase.taps() == 0) {
      add_empty_phase(plan, phase, steps);
      continue;
    }
    placed_convolution parts = phase, sums = phase;
    parts.groups = inputs / kept;
    parts.weights.group_stride = kept * parts.weights.input_stride;
    parts.bias = {};
    parts.activation = dnn::activation_function::none;
    parts.output = dense_like(phase.output, data_type::f32, parts.groups * outputs);
    if (!implicit_gemm_builder::suits(plan.arch(), parts)) return std::nullopt;
    parts.output_at = steps.reserve(parts.output);
    implicit_gemm_builder(plan, parts, choose, steps).add_gather(parts);
    sums.output = phase.output.dense(data_type::f32);
    sums.output_at = steps.reserve(sums.output);
    steps.add_sum(plan, layout_of(parts.output, 1, outputs), parts.output_at, parts.groups, outputs,
                  layout_of(sums.output), sums.output_at);
    add_spreading(plan, phase, &sums, steps);
  }
  return steps;
}

convolution_steps gemm_steps(planner& plan, const placed_convolution& shape, std::int64_t merged,
                             const config_chooser& choose) {
  convolution_steps steps;
  const placed_convolution given = with_merged_groups(plan.arch(), shape, merged, steps);
  placed_convolution whole = given;
  if (whole.task == convolution_task::scatter && volume_of(whole.phases()) == 1 && volume_of(whole.over.strides) == 1)
    whole = phase_of(whole, {});
  const placed_convolution unfolded = whole;
  const bool folds = should_fold_taps(plan.arch(), whole);
  if (folds) whole = with_taps_as_channels(plan.arch(), whole, steps);
  implicit_gemm_builder gemms(plan, whole, choose, steps);

  if (shape.task == convolution_task::correlate) {
    if (auto sums = gemms.add_correlation(whole, merged == 1 && !folds)) {
      if (folds) sums->weights = unfolded_weights(sums->weights, unfolded, whole.input.channels);
      sums->merged = merged;
      steps.add_sum_of_parts(plan, *sums, shape);
    }
    if (reads_padding(shape)) steps.add(shape, plan_padding_repair(shape));
    return steps;
  }

  // A scatter with a stride of 1 has become a gather above, but may still be quicker as one listed phase.
  const bool is_one_launch = shape.task == convolution_task::scatter && !folds &&
                             gemms.add_phases_at_once(whole.task == convolution_task::scatter ? whole : given);
  if (!is_one_launch) {
    // The phases of an output with its channels first would each write part of every sector. So they meet in a copy.
    const bool meets_in_copy =
        whole.task == convolution_task::scatter && whole.output.channel_stride != 1 && whole.output.channels > 1;
    if (meets_in_copy) {
      whole.output =
          whole.groups == 1 ? padded_like(whole.output, whole.output.type) : whole.output.dense(whole.output.type);
      whole.output_at = steps.reserve(whole.output);
    }
    for (const placed_convolution& part : gathers_of(whole))
      part.taps() == 0 ? add_empty_phase(plan, part, steps) : gemms.add_gather(part);
    if (meets_in_copy)
      steps.add_copy(layout_of(whole.output), whole.output_at, layout_of(shape.output), {place::memory::output});
  }
  if (is_integer(shape.input.type)) return steps;
  if (std::ranges::any_of(gathers_of(shape), reads_padding)) steps.add(shape, plan_padding_repair(shape));
  if (merged > 1) steps.add(shape, plan_merging_repair(plan, shape, merged));
  return steps;
}

}  // namespace gantry::detail
