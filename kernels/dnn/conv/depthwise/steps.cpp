#include "kernels/dnn/conv/depthwise/kernels.hpp"
#include "kernels/dnn/conv/shared_steps.hpp"
#include "kernels/dnn/conv/taps.hpp"

namespace gantry::detail {
namespace {

/// Estimates a depthwise gather's or scatter's time through copies, added up over the multiprocessors.
double copying_clocks(const arch_traits& arch, const convolution& shape) {
  constexpr double passes = 3, clocks_per_product = 0.05;
  const device_capabilities& device = capabilities();
  const auto bytes = static_cast<double>(bytes_of(shape.input.type, shape.input.size() + shape.output.size()));
  return passes *
             (arch.costs->pass_launch * device.multiprocessors + bytes / std::max(device.memory_bytes_per_clock, 1.0)) +
         clocks_per_product * static_cast<double>(shape.output.size()) * static_cast<double>(depth_of(shape));
}

}  // namespace

convolution_steps depthwise_steps(planner& plan, const convolution& shape) {
  const bool correlates = shape.task == convolution_task::correlate;
  const bool has_one_type = shape.input.type == (correlates ? shape.output.type.id : shape.weights.type.id);
  const element_type type =
      has_one_type && (correlates || shape.output.type == shape.input.type) ? shape.input.type.id : data_type::f32;
  convolution_steps steps;
  placed_convolution part{shape};
  part.groups = round_up(shape.groups, type.per_pack());
  const bool copies_input = !shape.input.is_vectorizable(type), copies_output = !shape.output.is_vectorizable(type);
  const bool needs_copies = copies_input || copies_output;

  // With 3 by 3 taps, there is too little arithmetic to hide the loads of single elements, or a half-empty strip.
  if (suits_depthwise_strips(shape) &&
      (shape.over.kernel[1] > 3 || (needs_copies && (correlates || shape.output.extents[2] >= 3)))) {
    if (shape.over.kernel[1] == 3) note_single_elements(plan);
    if (correlates) {
      add_direct_correlation(plan, shape, {shape}, plan_strip_correlation(shape), steps);
    } else {
      const placed_convolution only = gathers_of({shape}).front();
      steps.add(only, plan_depthwise_strips(only));
    }
    return steps;
  }

  // With the channels first, the phases of a scatter would each write a part of every sector.
  if (needs_copies && !correlates && (volume_of(shape.phases()) == 1 || shape.output.are_channels_fastest())) {
    const std::vector<placed_convolution> phases = gathers_of({shape});
    double clocks = 0;
    for (const placed_convolution& phase : phases) clocks += depthwise_column_clocks(phase);
    if (clocks < copying_clocks(plan.arch(), shape)) {
      note_single_elements(plan);
      for (const placed_convolution& phase : phases) steps.add(phase, plan_depthwise_columns(plan, phase));
      return steps;
    }
  }

  if (correlates && !shape.input.are_channels_fastest() && suits_column_correlation(shape)) {
    note_single_elements(plan);
    add_direct_correlation(plan, shape, {shape}, plan_column_correlation(shape), steps);
    return steps;
  }
  if (copies_input) {
    note_copied_image(plan);
    steps.replace_by_copy(part.input, part.input_at, 1, type, part.groups);
  }
  if (correlates) {
    add_packed_correlation(plan, shape, part, steps, plan_depthwise_correlation);
    return steps;
  }

  const auto [depth, height, width] = shape.weights.tap_strides;
  if (shape.weights.type != type || shape.weights.group_stride != 1 ||
      (shape.groups | depth | height | width) % type.per_pack() != 0) {
    const point& kernel = shape.over.kernel;
    const std::int64_t tap = part.groups;
    const placed_convolution given{shape};
    part.weights = {nullptr, type, 1, 0, 0, {tap * kernel[1] * kernel[2], tap * kernel[2], tap}};
    part.weights_at = steps.reserve(type, tap * shape.taps(), part.groups > shape.groups);
    steps.add_copy(given.weights_layout(shape.weights, 1, false), given.weights_at,
                   given.weights_layout(part.weights, 1, false), part.weights_at);
  }
  steps.rely_on_alignment(part.weights_at);
  add_packed_phases(plan, shape, part, steps,
                    [&](const convolution& phase) { return plan_depthwise_convolution(plan, phase); });
  return steps;
}

}  // namespace gantry::detail
