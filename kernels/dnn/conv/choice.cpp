// Chooses a convolution's kernels.
#include <numeric>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/dnn/conv/implicit_gemm.hpp"

namespace gantry::detail {
namespace {

using enum convolution_task;

/// The outputs of a scatter that lie a whole number of strides apart all meet the same taps, in reverse order and at
/// the same distances. So each such phase is a gather with a stride of 1. It may have no taps at all.
placed_convolution phase_of(const convolution& whole, const point& remainder) {
  placed_convolution phase{whole};
  phase.task = gather;
  for (int axis = 0; axis < 3; ++axis) {
    const int stride = whole.over.strides.at(axis), common = std::gcd(stride, whole.over.dilations.at(axis));
    const int tap_step = stride / common;
    const auto corner_for = [&](int tap) { return remainder.at(axis) - whole.over.coordinate(axis, 0, tap); };
    int last = whole.over.kernel.at(axis) - 1;
    for (int tried = 0; last >= 0 && corner_for(last) % stride != 0; ++tried) last = tried < tap_step ? last - 1 : -1;

    windows& over = phase.over;
    over.kernel.at(axis) = last < 0 ? 0 : last / tap_step + 1;
    over.strides.at(axis) = 1;
    over.dilations.at(axis) /= common;
    over.pads_begin.at(axis) = last < 0 ? 0 : -corner_for(last) / stride;
    over.counts.at(axis) = static_cast<int>(divide_up(whole.output.extents.at(axis) - remainder.at(axis), stride));
    phase.weights_at.first_byte += bytes_of(whole.weights.type, std::max(last, 0) * whole.weights.tap_strides.at(axis));
    phase.weights.tap_strides.at(axis) *= -tap_step;
    phase.output_at.first_byte += bytes_of(whole.output.type, remainder.at(axis) * whole.output.strides.at(axis));
    phase.output.strides.at(axis) *= stride;
  }
  phase.output.extents = phase.over.counts;
  return phase;
}

std::vector<placed_convolution> gathers_of(const placed_convolution& shape) {
  if (shape.task == gather) return {shape};

  std::vector<placed_convolution> gathers;
  for_each_point({}, shape.phases(), [&](const point& remainder) { gathers.push_back(phase_of(shape, remainder)); });
  return gathers;
}

/// Whether any tap of a gather's or a correlation's windows lies outside the input.
bool reads_padding(const convolution& shape) {
  const windows& over = shape.over;
  const auto corner = [&](bool is_last) {
    return run_of<int, 3>([&](int axis) {
      return is_last ? over.coordinate(axis, over.counts[axis] - 1, over.kernel[axis] - 1)
                     : over.coordinate(axis, 0, 0);
    });
  };
  return shape.taps() > 0 && !(shape.input.contains(corner(false)) && shape.input.contains(corner(true)));
}

void add_depthwise(planner& plan, placed_convolution part, convolution_steps& steps) {
  const element_type type = part.input.type;
  const point& kernel = part.over.kernel;
  const auto [depth, height, width] = part.weights.tap_strides;
  if (part.weights.type != type || part.weights.group_stride != 1 || (depth | height | width) % type.per_pack() != 0) {
    const tensor_layout given = part.weights_layout();
    const place copy_at = steps.reserve(bytes_of(type, given.element_count()));
    const std::int64_t tap = part.groups;
    part.weights = {nullptr, type, 1, 0, 0, {tap * kernel[1] * kernel[2], tap * kernel[2], tap}};
    steps.add_copy(given, std::exchange(part.weights_at, copy_at), part.weights_layout(), copy_at);
  }
  steps.add(part, plan_depthwise_convolution(plan, part));
}

convolution_steps direct_correlation_steps(planner& plan, const convolution& shape, bool takes_packs) {
  const auto [parts, launch] = plan_direct_correlation(plan, shape, takes_packs);
  const point& kernel = shape.over.kernel;
  const std::int64_t channels = shape.output.channels, tap = channels * shape.group_inputs();
  const tensor_layout sums(
      data_type::f32,
      {parts, shape.groups, shape.group_outputs(), kernel[0], kernel[1], kernel[2], shape.group_inputs()},
      {tap * shape.taps(), shape.group_outputs(), 1, tap * kernel[1] * kernel[2], tap * kernel[2], tap, channels});
  convolution_steps steps;
  placed_convolution into_sums{shape};
  into_sums.weights_at = steps.reserve(static_cast<std::int64_t>(sums.size_bytes()));
  steps.add(into_sums, launch);
  steps.add_sum_of_parts(plan, sums, into_sums.weights_at, {shape});
  return steps;
}

}  // namespace

convolution_steps general_steps(planner& plan, const convolution& shape) {
  if (shape.task == correlate) return direct_correlation_steps(plan, shape, false);
  convolution_steps steps;
  steps.add({shape}, plan_direct_convolution(plan, shape));
  return steps;
}

std::optional<convolution_steps> tuned_steps(planner& plan, const convolution& shape, const config_chooser& choose) {
  if (shape.input.is_empty() || shape.output.is_empty()) return std::nullopt;
  const point& strides = shape.over.strides;
  if (shape.task == scatter && (std::ranges::max(strides) > most_phases || volume_of(strides) > most_phases))
    return std::nullopt;
  const std::int64_t depth = shape.task == correlate ? 0 : shape.taps() * shape.group_inputs();
  if (depth > most_depth(shape.input_types(), shape.weight_types(), shape.output.type)) return std::nullopt;
  const bool is_depthwise = shape.is_vectorizable_depthwise() && shape.output_scale == 1;
  if (is_depthwise && shape.task == correlate) return direct_correlation_steps(plan, shape, true);
  if (!is_depthwise && !implicit_gemm_builder::suits(plan.arch(), shape)) return std::nullopt;

  convolution_steps steps;
  std::optional<implicit_gemm_builder> gemms;
  const placed_convolution whole =
      is_depthwise ? placed_convolution{shape} : with_rows_as_channels(plan.arch(), {shape}, steps);
  if (!is_depthwise) gemms.emplace(plan, whole, choose, steps);
  if (gemms && shape.task == correlate) {
    gemms->add_correlation(whole);
    if (reads_padding(shape)) steps.add({shape}, plan_padding_repair(shape));
    return steps;
  }
  for (const placed_convolution& part : gathers_of(whole)) {
    if (part.taps() == 0) {
      steps.add(part, plan_direct_convolution(plan, part));
    } else if (gemms) {
      gemms->add_gather(part);
    } else {
      add_depthwise(plan, part, steps);
    }
  }
  if (gemms && !is_integer(shape.input.type) && std::ranges::any_of(gathers_of({shape}), reads_padding))
    steps.add({shape}, plan_padding_repair(shape));
  return steps;
}

}  // namespace gantry::detail
