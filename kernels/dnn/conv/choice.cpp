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

void add_spreading(planner& plan, const placed_convolution& part, const placed_convolution* sums,
                   convolution_steps& steps) {
  const bool takes_packs = sums == nullptr && part.output.is_vectorizable(part.output.type);
  if (takes_packs) steps.rely_on_alignment(part.output_at);
  const auto launch = plan_spreading(plan, part, takes_packs);
  steps.add({launch.report()}, [=, given = sums != nullptr ? std::optional(*sums) : std::nullopt](
                                   const context& on, const run_memory& memory) {
    launch.run(on, {given ? given->bind(memory).output : image(), part.bind(memory)});
  });
}

/// A phase that no tap reaches holds only the bias.
void add_empty_phase(planner& plan, const placed_convolution& part, convolution_steps& steps) {
  part.has_plain_floats() ? add_spreading(plan, part, nullptr, steps)
                          : steps.add(part, plan_direct_convolution(plan, part));
}

/// `part` is the caller's convolution, or that with copies or more channels.
void add_direct_correlation(planner& plan, const convolution& shape, placed_convolution part,
                            const direct_correlation& kernel, convolution_steps& steps) {
  const point& taps = part.over.kernel;
  const std::int64_t channels = part.output.channels, tap = channels * part.group_inputs();
  part.weights = {nullptr, data_type::f32, part.group_outputs(),
                  1,       channels,       {tap * taps[1] * taps[2], tap * taps[2], tap}};
  if (kernel.are_inputs_fastest) part.weights = part.dense_weights(data_type::f32, part.group_inputs());
  part.weights_at = steps.reserve(bytes_of(data_type::f32, kernel.parts * tap * part.taps()));
  steps.add(part, kernel.launch);
  steps.add_sum_of_parts(plan, {part.weights_at, kernel.parts, tap * part.taps(), part.weights}, {shape});
}

// The kernels of the next two take whole packs of the input's type. Any other output goes through a copy.

template <class PlanKernel>
void add_packed_correlation(planner& plan, const convolution& shape, placed_convolution part, convolution_steps& steps,
                            PlanKernel plan_kernel) {
  if (!shape.output.is_vectorizable(part.input.type)) {
    note_copied_image(plan);
    steps.replace_by_copy(part.output, part.output_at, 1, part.input.type, part.input.channels);
  }
  for (const place at : {part.input_at, part.output_at}) steps.rely_on_alignment(at);
  add_direct_correlation(plan, shape, part, plan_kernel(part), steps);
  if (reads_padding(shape)) steps.add({shape}, plan_padding_repair(shape));
}

template <class PlanPhase>
void add_packed_phases(planner& plan, const convolution& shape, placed_convolution part, convolution_steps& steps,
                       PlanPhase plan_phase) {
  const bool copies_output = !shape.output.is_vectorizable(part.input.type);
  if (copies_output) {
    note_copied_image(plan);
    part.output.channels = std::max(part.output.channels, part.groups);
    part.output = padded_like(part.output, part.input.type);
    part.output_at = steps.reserve(part.output);
  }
  for (const place at : {part.input_at, part.output_at}) steps.rely_on_alignment(at);
  for (const placed_convolution& phase : gathers_of(part))
    phase.taps() == 0 ? add_empty_phase(plan, phase, steps) : steps.add(phase, plan_phase(phase));
  if (copies_output)
    steps.add_copy(layout_of(part.output, 1, shape.output.channels), part.output_at, layout_of(shape.output),
                   {place::memory::output});
}

convolution_steps small_group_steps(planner& plan, const convolution& shape) {
  convolution_steps steps;
  placed_convolution part{shape};
  plan.notes.uses_tensor_cores = true;
  plan.notes.rounds_inputs = shape.input.type == data_type::f32;
  if (!shape.input.is_vectorizable(shape.input.type)) {
    note_copied_image(plan);
    const element_type type = shape.input.type;
    steps.replace_by_copy(part.input, part.input_at, 1, type, round_up(shape.input.channels, type.per_pack()));
    part.input.channels = shape.input.channels;
  }
  const arch_traits arch = plan.arch();
  if (shape.task == correlate) {
    add_packed_correlation(plan, shape, part, steps, std::bind_front(plan_small_group_correlation, arch));
  } else {
    add_packed_phases(plan, shape, part, steps, std::bind_front(plan_small_groups, arch));
  }
  return steps;
}

convolution_steps depthwise_steps(planner& plan, const convolution& shape) {
  const bool correlates = shape.task == correlate;
  const bool has_one_type = shape.input.type == (correlates ? shape.output.type.id : shape.weights.type);
  const element_type type =
      has_one_type && (correlates || shape.output.type == shape.input.type) ? shape.input.type.id : data_type::f32;
  convolution_steps steps;
  placed_convolution part{shape};
  part.groups = round_up(shape.groups, type.per_pack());
  const bool copies_input = !shape.input.is_vectorizable(type), copies_output = !shape.output.is_vectorizable(type);
  if ((copies_input || copies_output) && !correlates && volume_of(shape.phases()) == 1) {
    const placed_convolution only = gathers_of({shape}).front();
    if (suits_depthwise_columns(only)) {
      note_single_elements(plan);
      steps.add(only, plan_depthwise_columns(plan, only));
      return steps;
    }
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

convolution_steps merged_phase_steps(planner& plan, const convolution& shape, const config_chooser& choose) {
  convolution_steps steps;
  const placed_convolution sums = with_phases_as_channels(plan.arch(), {shape}, steps);
  const placed_convolution part =
      should_fold_taps(plan.arch(), sums) ? with_taps_as_channels(plan.arch(), sums, steps) : sums;
  implicit_gemm_builder(plan, part, choose, steps).add_gather(part);
  add_spreading(plan, {shape}, &sums, steps);
  return steps;
}

convolution_steps gemm_steps(planner& plan, const convolution& shape, std::int64_t merged,
                             const config_chooser& choose) {
  convolution_steps steps;
  const placed_convolution given = with_merged_groups(plan.arch(), {shape}, merged, steps);
  placed_convolution whole = given;
  if (whole.task == scatter && volume_of(whole.phases()) == 1 && volume_of(whole.over.strides) == 1)
    whole = phase_of(whole, {});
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
    whole.output =
        whole.groups == 1 ? padded_like(whole.output, whole.output.type) : whole.output.dense(whole.output.type);
    whole.output_at = steps.reserve(whole.output);
  }
  // A scatter with a stride of 1 has become a gather above, but may still be quicker as one listed phase.
  const placed_convolution& scattering = whole.task == scatter ? whole : given;
  const bool is_one_launch = shape.task == scatter && !folds && gemms.add_phases_at_once(scattering);
  if (!is_one_launch) {
    for (const placed_convolution& part : gathers_of(whole))
      part.taps() == 0 ? add_empty_phase(plan, part, steps) : gemms.add_gather(part);
  }
  if (meets_in_copy)
    steps.add_copy(layout_of(whole.output), whole.output_at, layout_of(shape.output), {place::memory::output});

  if (is_integer(shape.input.type)) return steps;
  if (std::ranges::any_of(gathers_of({shape}), reads_padding)) steps.add({shape}, plan_padding_repair(shape));
  if (merged > 1) steps.add({shape}, plan_merging_repair(plan, shape, merged));
  return steps;
}

}  // namespace

convolution_steps general_steps(planner& plan, const convolution& shape) {
  convolution_steps steps;
  shape.task == correlate ? add_direct_correlation(plan, shape, {shape}, plan_direct_correlation(plan, shape), steps)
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
  const std::int64_t depth = shape.task == correlate ? 0 : shape.taps() * shape.group_inputs();
  if (depth > most_depth(shape.input_types(), shape.weight_types(), shape.output.type))
    return none("a window is too long for one running sum; split its channels, and add the results");
  if (shape.input_zero_point.exists() || shape.weight_zero_points.exists())
    return none("there are zero points; use symmetric integers");

  if (should_merge_phases(shape) && implicit_gemm_builder::suits(plan.arch(), shape))
    return merged_phase_steps(plan, shape, choose);
  const point& strides = shape.over.strides;
  if (shape.task == scatter && (std::ranges::max(strides) > most_phases || volume_of(strides) > most_phases))
    return none("the strides make more than 64 phases; use smaller strides, or one group and no dilation");

  const bool is_huge = shape.output.size() / shape.groups >= 1 << 30 || shape.taps() * shape.groups >= 1 << 20;
  if (shape.is_depthwise() && shape.has_plain_floats() && (shape.task != correlate || !is_huge))
    return depthwise_steps(plan, shape);

  const bool suits_matrix_cores =
      plan.arch().has_mma(shape.input.type) && (shape.input.type != data_type::f32 || plan.options.allow_tf32);
  const bool are_groups_small =
      shape.task == correlate ? suits_small_group_correlation(shape) : has_small_groups(shape);
  if (!wants_gemm && suits_matrix_cores && are_groups_small) return small_group_steps(plan, shape);

  convolution merged = shape;
  merged.groups /= groups_to_merge(plan.arch(), shape);
  if (!implicit_gemm_builder::suits(plan.arch(), merged))
    return none("no GEMM suits these channels and types; use floats, and 16 weights or more for each group");
  return gemm_steps(plan, shape, shape.groups / merged.groups, choose);
}

}  // namespace gantry::detail
