// Chooses a convolution's kernels.
#include <numeric>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/dnn/conv/implicit_gemm.hpp"
#include "kernels/dnn/conv/rewrites.hpp"

namespace gantry::detail {
namespace {

using enum convolution_task;

/// The outputs of a scatter that lie a whole number of strides apart all meet the same taps, in reverse order and at
/// the same distances. So each such phase is a gather with a stride of 1. It may have no taps at all.
placed_convolution phase_of(const placed_convolution& whole, const point& remainder) {
  placed_convolution phase = whole;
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
  const bool has_packed_weights =
      part.weights.type == type && part.weights.group_stride == 1 && (depth | height | width) % type.per_pack() == 0;
  if (part.has_whole_packs() && !has_packed_weights) {
    const tensor_layout given = part.weights_layout();
    const place copy_at = steps.reserve(bytes_of(type, given.element_count()));
    const std::int64_t tap = part.groups;
    part.weights = {nullptr, type, 1, 0, 0, {tap * kernel[1] * kernel[2], tap * kernel[2], tap}};
    steps.add_copy(given, std::exchange(part.weights_at, copy_at), part.weights_layout(), copy_at);
  }
  if (part.has_whole_packs()) {
    for (const place at : {part.input_at, part.weights_at, part.output_at}) steps.rely_on_alignment(at);
  }
  steps.add(part, plan_depthwise_convolution(plan, part));
}

void add_spreading(planner& plan, const placed_convolution& part, const placed_convolution* sums, convolution_steps& steps) {
  const bool takes_packs = sums == nullptr && part.output.is_vectorizable(part.output.type);
  if (takes_packs) steps.rely_on_alignment(part.output_at);
  const auto launch = plan_spreading(plan, part, takes_packs);
  steps.add({launch.report()}, [=, given = sums != nullptr ? std::optional(*sums) : std::nullopt](const context& on, const run_memory& memory) {
    launch.run(on, {given ? given->bind(memory).output : image(), part.bind(memory)});
  });
}

/// A phase that no tap reaches holds only the bias.
void add_empty_phase(planner& plan, const placed_convolution& part, convolution_steps& steps) {
  part.has_plain_floats() ? add_spreading(plan, part, nullptr, steps) : steps.add(part, plan_direct_convolution(plan, part));
}

convolution_steps correlation_steps(planner& plan, const convolution& shape, const direct_correlation& kernel) {
  const point& taps = shape.over.kernel;
  const std::int64_t channels = shape.output.channels, tap = channels * shape.group_inputs();
  convolution_steps steps;
  placed_convolution into_sums{shape};
  into_sums.weights = {nullptr, data_type::f32, shape.group_outputs(), 1, channels, {tap * taps[1] * taps[2], tap * taps[2], tap}};
  into_sums.weights_at = steps.reserve(bytes_of(data_type::f32, kernel.parts * tap * shape.taps()));
  steps.add(into_sums, kernel.launch);
  steps.add_sum_of_parts(plan, {into_sums.weights_at, kernel.parts, tap * shape.taps(), into_sums.weights}, {shape});
  return steps;
}

convolution_steps depthwise_steps(planner& plan, const convolution& shape) {
  if (!shape.has_whole_packs())
    plan.rule_out("elements move one by one; for 16 bytes at a time, put the channels last, in whole packs of one type");
  convolution_steps steps;
  if (shape.task != correlate) {
    for (const placed_convolution& part : gathers_of({shape}))
      part.taps() == 0 ? add_empty_phase(plan, part, steps) : add_depthwise(plan, part, steps);
    return steps;
  }
  steps = correlation_steps(plan, shape, plan_depthwise_correlation(shape));
  if (shape.has_whole_packs()) {
    for (const place::memory in : {place::memory::input, place::memory::output}) steps.rely_on_alignment({in});
  }
  if (reads_padding(shape)) steps.add({shape}, plan_padding_repair(shape));
  return steps;
}

convolution_steps merged_phase_steps(planner& plan, const convolution& shape, const config_chooser& choose) {
  convolution_steps steps;
  const placed_convolution sums = with_phases_as_channels(plan.arch(), {shape}, steps);
  const placed_convolution part = should_fold_taps(plan.arch(), sums) ? with_taps_as_channels(plan.arch(), sums, steps) : sums;
  implicit_gemm_builder(plan, part, choose, steps).add_gather(part);
  add_spreading(plan, {shape}, &sums, steps);
  return steps;
}

convolution_steps gemm_steps(planner& plan, const convolution& shape, std::int64_t merged, const config_chooser& choose) {
  convolution_steps steps;
  placed_convolution whole = with_merged_groups(plan.arch(), {shape}, merged, steps);
  if (whole.task == scatter && volume_of(whole.phases()) == 1 && volume_of(whole.over.strides) == 1) whole = phase_of(whole, {});
  const placed_convolution unfolded = whole;
  const bool folds = should_fold_taps(plan.arch(), whole);
  if (folds) whole = with_taps_as_channels(plan.arch(), whole, steps);
  implicit_gemm_builder gemms(plan, whole, choose, steps);

  if (shape.task == correlate) {
    if (auto sums = gemms.add_correlation(whole, merged == 1 && !folds)) {
      if (folds) sums->weights = unfolded_weights(sums->weights, unfolded, whole.input.channels);
      sums->merged = merged;
      steps.add_sum_of_parts(plan, *sums, {shape});
    }
    if (reads_padding(shape)) steps.add({shape}, plan_padding_repair(shape));
    return steps;
  }

  // The phases of an output with its channels first would each write part of every sector. So they meet in a copy.
  const bool meets_in_copy = whole.task == scatter && whole.output.channel_stride != 1 && whole.output.channels > 1;
  if (meets_in_copy) {
    whole.output = whole.output.dense(whole.output.type);
    whole.output_at = steps.reserve(whole.output);
  }
  for (const placed_convolution& part : gathers_of(whole))
    part.taps() == 0 ? add_empty_phase(plan, part, steps) : gemms.add_gather(part);
  if (meets_in_copy) steps.add_copy(layout_of(whole.output), whole.output_at, layout_of(shape.output), {place::memory::output});

  if (is_integer(shape.input.type)) return steps;
  if (std::ranges::any_of(gathers_of({shape}), reads_padding)) steps.add({shape}, plan_padding_repair(shape));
  if (merged > 1) steps.add({shape}, plan_merging_repair(plan, shape, merged));
  return steps;
}

}  // namespace

convolution_steps general_steps(planner& plan, const convolution& shape) {
  if (shape.task == correlate) return correlation_steps(plan, shape, plan_direct_correlation(plan, shape));
  convolution_steps steps;
  steps.add({shape}, plan_direct_convolution(plan, shape));
  return steps;
}

std::optional<convolution_steps> tuned_steps(planner& plan, const convolution& shape, const config_chooser& choose) {
  const auto none = [&](const char* reason) {
    plan.rule_out("each result has a thread of its own, since ", reason);
    return std::nullopt;
  };
  if (shape.input.is_empty() || shape.output.is_empty()) return std::nullopt;
  const std::int64_t depth = shape.task == correlate ? 0 : shape.taps() * shape.group_inputs();
  if (depth > most_depth(shape.input_types(), shape.weight_types(), shape.output.type))
    return none("a window is too long for one running sum; split its channels, and add the results");
  if (shape.input_zero_point.exists() || shape.weight_zero_points.exists())
    return none("there are zero points; use symmetric integers");

  if (should_merge_phases(shape) && implicit_gemm_builder::suits(plan.arch(), shape)) return merged_phase_steps(plan, shape, choose);
  const point& strides = shape.over.strides;
  if (shape.task == scatter && (std::ranges::max(strides) > most_phases || volume_of(strides) > most_phases))
    return none("the strides make more than 64 phases; use smaller strides, or one group and no dilation");

  const bool is_huge = shape.output.size() / shape.groups >= 1 << 30 || shape.taps() * shape.groups >= 1 << 20;
  if (shape.is_depthwise() && shape.has_plain_floats() && !(shape.task == correlate && is_huge)) return depthwise_steps(plan, shape);

  convolution merged = shape;
  merged.groups /= groups_to_merge(plan.arch(), shape);
  if (!implicit_gemm_builder::suits(plan.arch(), merged))
    return none("no GEMM suits these channels and types; use floats, and 16 weights or more for each group");
  return gemm_steps(plan, shape, shape.groups / merged.groups, choose);
}

}  // namespace gantry::detail
