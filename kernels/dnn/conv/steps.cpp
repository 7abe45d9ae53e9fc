#include "kernels/dnn/conv/steps.hpp"

#include <gantry/core/cast.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/core/index_map.hpp"
#include "kernels/dnn/reduce/reduction.hpp"

namespace gantry::detail {

void* run_memory::operator[](const place& at) const {
  const std::array<void*, 4> starts{bound.input.data, bound.weights.data, bound.output.data, workspace};
  return static_cast<std::byte*>(starts.at(static_cast<std::size_t>(at.in))) + at.first_byte;
}

convolution placed_convolution::bind(const run_memory& memory) const {
  convolution bound = memory.bound;
  std::tie(bound.task, bound.input, bound.output, bound.weights, bound.over) =
      std::tie(task, input, output, weights, over);
  bound.groups = groups;
  bound.input.data = memory[input_at];
  bound.weights.data = memory[weights_at];
  bound.output.data = memory[output_at];
  return bound;
}

tensor_layout placed_convolution::weights_layout() const {
  const auto [depth, height, width] = weights.tap_strides;
  return {weights.type,
          {groups, group_outputs(), over.kernel[0], over.kernel[1], over.kernel[2], group_inputs()},
          {weights.group_stride, weights.output_stride, depth, height, width, weights.input_stride}};
}

tensor_layout placed_convolution::weights_layout(const filter& stored, std::int64_t merged, bool has_merged) const {
  const auto [depth, height, width] = stored.tap_strides;
  const std::int64_t diagonal = group_outputs() * stored.output_stride + group_inputs() * stored.input_stride;
  return {stored.type,
          {groups / merged, merged, group_outputs(), over.kernel[0], over.kernel[1], over.kernel[2], group_inputs()},
          {stored.group_stride * (has_merged ? 1 : merged), has_merged ? diagonal : stored.group_stride,
           stored.output_stride, depth, height, width, stored.input_stride}};
}

filter placed_convolution::dense_weights(data_type type, std::int64_t width) const {
  const point& kernel = over.kernel;
  const std::int64_t row = taps() * width;
  return {nullptr, type, group_outputs() * row, row, 1, {width * kernel[1] * kernel[2], width * kernel[2], width}};
}

tensor_layout layout_of(const image& of, std::int64_t groups, std::int64_t kept) {
  const auto [depth, height, width] = of.strides;
  return {of.type,
          {of.batches, of.extents[0], of.extents[1], of.extents[2], groups, kept},
          {of.batch_stride, depth, height, width, of.channels / groups * of.channel_stride, of.channel_stride}};
}

std::optional<std::int64_t> joint_stride(const tensor_layout& layout, int first, int end) {
  index_map joined;
  for (int axis = end - 1; axis >= first; --axis) joined.add_outer(layout.shape()[axis], layout.strides()[axis]);
  return joined.rank == 1 ? std::optional(joined.strides[0]) : std::nullopt;
}

std::optional<std::int64_t> pixel_stride(const image& of) { return joint_stride(layout_of(of, 1, 1), 0, 4); }

bool has_whole_packs(const image& of, std::int64_t groups) {
  const tensor_layout layout = layout_of(of, groups, of.channels / groups);
  const int width = element_type(of.type).per_pack();
  bool has = of.channel_stride == 1 && of.channels / groups % width == 0;
  for (int axis = 0; axis < 4; ++axis)
    has &= layout.shape()[axis] == 1 || (layout.strides()[axis] > 0 && layout.strides()[axis] % width == 0);
  return has;
}

void convolution_steps::add(const std::vector<launch_report>& launches, action run) {
  steps_.push_back({std::move(run), !launches.empty()});
  append(launches_, launches);
}

void convolution_steps::add(const placed_convolution& part, const bound_launch<convolution>& kernel) {
  add({kernel.report()}, [=](const context& on, const run_memory& memory) { kernel.run(on, part.bind(memory)); });
}

void convolution_steps::add_copy(const tensor_layout& from, place from_at, const tensor_layout& to, place to_at) {
  copies_operands |= to_at.in != place::memory::weights;
  const cast_plan copy({}, from, to);
  add(copy.launches(),
      [=](const context& on, const run_memory& memory) { copy.run(on, memory[from_at], memory[to_at]); });
}

void convolution_steps::replace_by_copy(image& of, place& at, std::int64_t groups, data_type type, std::int64_t width) {
  const std::int64_t kept = of.channels / groups;
  const image copy = dense_like(of, type, groups * width);
  const bool pads_as_it_copies = width > kept && of.type == type && (of.channel_stride == 1 || of.channels < 16);
  const place copy_at = reserve(type, copy.size(), width > kept && !pads_as_it_copies);
  if (pads_as_it_copies) {
    placed_convolution padding{{.input = of, .output = copy, .groups = groups}, at, at, copy_at};
    padding.over.kernel = padding.over.strides = padding.over.dilations = {1, 1, 1};
    add(padding, plan_channel_copy({"convolution"}, padding));
    copies_operands = true;
  } else {
    add_copy(layout_of(of, groups, kept), at, layout_of(copy, groups, kept), copy_at);
  }
  of = copy;
  at = copy_at;
}

void convolution_steps::replace_weights_by_copy(placed_convolution& part, data_type type, std::int64_t width) {
  const tensor_layout given = part.weights_layout();
  part.weights = part.dense_weights(type, width);
  const place copy_at = reserve(type, part.groups * part.weights.group_stride, width > part.group_inputs());
  add_copy(given, std::exchange(part.weights_at, copy_at), part.weights_layout(), copy_at);
}

void convolution_steps::add_sum(planner& plan, const tensor_layout& part, place part_at, std::int64_t parts,
                                std::int64_t part_stride, const tensor_layout& to, place to_at) {
  if (parts == 1) return add_copy(part, part_at, to, to_at);
  std::vector<std::int64_t> shape{parts}, strides{part_stride};
  shape.insert(shape.end(), part.shape().begin(), part.shape().end());
  strides.insert(strides.end(), part.strides().begin(), part.strides().end());
  const auto sum = std::make_shared<const planned_reduction>(
      plan, dnn::reduce_function::sum, named_layout{"the workspace", {part.type(), shape, strides}},
      named_layout{"diff_weights", widened(to, part.rank() + 1, 0)});
  const place own = reserve(static_cast<std::int64_t>(sum->workspace_bytes()));
  add(sum->launches(),
      [=](const context& on, const run_memory& memory) { sum->run(on, memory[part_at], memory[to_at], memory[own]); });
}

void convolution_steps::add_sum_of_parts(planner& plan, const correlation_sums& sums, const placed_convolution& into) {
  add_sum(plan, into.weights_layout(sums.weights, sums.merged, true), sums.at, sums.parts, sums.part_stride,
          into.weights_layout(into.weights, sums.merged, false), into.weights_at);
}

place convolution_steps::reserve(std::int64_t bytes) {
  return {place::memory::workspace, std::exchange(workspace_bytes_, workspace_bytes_ + round_up(bytes, 128))};
}

place convolution_steps::reserve(data_type type, std::int64_t count, bool clears) {
  const std::int64_t bytes = bytes_of(type, count);
  const place at = reserve(bytes);
  if (!clears) return at;
  add({}, [=](const context& on, const run_memory& memory) {
    check(hipMemsetAsync(memory[at], 0, bytes, on.stream().get()), "clearing a convolution's workspace");
  });
  return at;
}

void convolution_steps::run(const context& on, const run_memory& memory) const {
  for (std::size_t i = 0; i < steps_.size(); ++i)
    steps_[i].run(i > 0 && steps_[i - 1].is_kernel ? chained(on) : on, memory);
}

}  // namespace gantry::detail
