#include "kernels/dnn/conv/implicit_gemm.hpp"

#include "kernels/core/index_map.hpp"
#include "kernels/gemm/loaders/tma_limits.hpp"
#include "kernels/gemm/plan.hpp"
#include "kernels/gemm/schedulers/persistent.hpp"

namespace gantry::detail {
namespace {

/// f32 stands in for mixed types, and for 16-bit ones on a device without matrix cores.
data_type multiplied_type(const arch_traits& arch, const convolution& shape) {
  const data_type type = shape.input.type;
  const data_type other = shape.task == convolution_task::correlate ? shape.output.type.id : shape.weights.type;
  return is_integer(type) || (type == other && arch.has_mma(type)) ? type : data_type::f32;
}

/// The layout's axes are the batches, the three spatial axes, the groups, and the first `kept` channels of each group.
tensor_layout layout_of(const image& of, std::int64_t groups, std::int64_t kept) {
  const auto [depth, height, width] = of.strides;
  return {of.type,
          {of.batches, of.extents[0], of.extents[1], of.extents[2], groups, kept},
          {of.batch_stride, depth, height, width, of.channels / groups * of.channel_stride, of.channel_stride}};
}

image dense_like(image of, data_type type, std::int64_t channels) {
  of.channels = channels;
  return of.dense(type);
}

std::int64_t bytes_in(const image& dense) { return bytes_of(dense.type, dense.batches * dense.batch_stride); }

/// Returns the stride of the axes from `first` up to `end` counted as one, if they are evenly spaced.
std::optional<std::int64_t> joint_stride(const tensor_layout& layout, int first, int end) {
  index_map joined;
  for (int axis = end - 1; axis >= first; --axis) joined.add_outer(layout.shape()[axis], layout.strides()[axis]);
  return joined.rank == 1 ? std::optional(joined.strides[0]) : std::nullopt;
}

std::optional<std::int64_t> pixel_stride(const image& of) { return joint_stride(layout_of(of, 1, 1), 0, 4); }

/// Returns whether each group's channels can be read in whole packs.
bool has_whole_packs(const image& of, std::int64_t groups) {
  const tensor_layout layout = layout_of(of, groups, of.channels / groups);
  const int width = element_type(of.type).per_pack();
  bool has = of.channel_stride == 1 && of.channels / groups % width == 0;
  for (int axis = 0; axis < 4; ++axis)
    has &= layout.shape()[axis] == 1 || (layout.strides()[axis] > 0 && layout.strides()[axis] % width == 0);
  return has;
}

/// Adds a channel copy if that kernel suits the images. Between other images, `cast` is quicker or is the only way.
bool try_channel_copy(const image& from, place from_at, const image& to, place to_at, std::int64_t groups,
                      convolution_steps& steps) {
  if (from.type != to.type || !has_whole_packs(to, groups) || (from.channel_stride != 1 && from.channels >= 16))
    return false;
  steps.copies_operands = true;
  const placed_convolution copy{{.input = from, .output = to, .groups = groups}, from_at, from_at, to_at};
  steps.add(copy, plan_channel_copy({"convolution"}, copy));
  return true;
}

/// Copies the image, with zeros up to `width` channels in each group, and leaves the copy in its place.
void replace_by_copy(image& of, place& at, std::int64_t groups, data_type type, std::int64_t width,
                     convolution_steps& steps) {
  const std::int64_t kept = of.channels / groups;
  const image copy = dense_like(of, type, groups * width);
  const place copy_at = steps.reserve(bytes_in(copy));
  if (!try_channel_copy(of, at, copy, copy_at, groups, steps)) {
    if (width > kept) steps.add_clearing(copy_at, bytes_in(copy));
    steps.add_copy(layout_of(of, groups, kept), at, layout_of(copy, groups, kept), copy_at);
  }
  of = copy;
  at = copy_at;
}

/// Replaces the weights by a copy in the same way, with `width` inputs for each tap.
void replace_weights_by_copy(placed_convolution& part, data_type type, std::int64_t width, convolution_steps& steps) {
  const tensor_layout given = part.weights_layout();
  const point& kernel = part.over.kernel;
  const std::int64_t row = part.taps() * width, bytes = bytes_of(type, part.output.channels * row);
  part.weights = {nullptr, type, part.group_outputs() * row,
                  row,     1,    {width * kernel[1] * kernel[2], width * kernel[2], width}};
  const place copy_at = steps.reserve(bytes);
  if (width > part.group_inputs()) steps.add_clearing(copy_at, bytes);
  steps.add_copy(given, std::exchange(part.weights_at, copy_at), part.weights_layout(), copy_at);
}

/// Views per-channel numbers with a batch for each group, as the rows of an operand or as the columns of a bias.
matrix_view view_of(const channel_numbers& numbers, std::int64_t group_outputs, bool are_columns) {
  return {.type = numbers.type,
          .row_stride = are_columns ? 0 : numbers.stride,
          .column_stride = are_columns ? numbers.stride : 0,
          .batch_strides = {numbers.stride * group_outputs}};
}

}  // namespace

placed_convolution with_rows_as_channels(const arch_traits& arch, placed_convolution part, convolution_steps& steps) {
  const element_type type = multiplied_type(arch, part);
  windows& over = part.over;
  const std::int64_t width = round_up(part.input.channels, type.per_pack());
  const std::int64_t span = std::int64_t{over.counts[2] - 1} * over.strides[2] + over.kernel[2];
  const bool is_narrow = part.groups == 1 && width > part.input.channels && width <= 2 * type.per_pack();
  const bool has_rows = over.kernel[2] > 1 && over.dilations[2] == 1 && span > over.pads_begin[2] &&
                        span <= 2 * std::int64_t{part.input.extents[2]} + 16;
  if (part.task != convolution_task::gather || !is_narrow || !has_rows) return part;

  image padded = part.input, kept = part.input;
  padded.extents[2] = static_cast<int>(span);
  padded = dense_like(padded, type, width);
  const place padded_at = steps.reserve(bytes_in(padded));
  image inner = padded;
  inner.extents[2] = kept.extents[2] = std::min(kept.extents[2], padded.extents[2] - over.pads_begin[2]);
  const place inner_at{padded_at.in, padded_at.first_byte + bytes_of(type, over.pads_begin[2] * width)};
  steps.add_clearing(padded_at, bytes_in(padded));
  if (!try_channel_copy(kept, part.input_at, inner, inner_at, 1, steps))
    steps.add_copy(layout_of(kept, 1, kept.channels), part.input_at, layout_of(inner, 1, kept.channels), inner_at);
  replace_weights_by_copy(part, is_integer(type) ? part.weights.type : type.id, width, steps);

  part.input = padded;
  part.input_at = padded_at;
  part.input.channels *= std::exchange(over.kernel[2], 1);
  part.input.strides[2] *= std::exchange(over.strides[2], 1);
  part.input.extents[2] = over.counts[2];
  over.pads_begin[2] = over.pads_end[2] = 0;
  return part;
}

bool implicit_gemm_builder::suits(const arch_traits& arch, const convolution& shape) {
  const bool has_zero_points = shape.input_zero_point.exists() || shape.weight_zero_points.exists();
  if (has_zero_points || (is_integer(shape.input.type) && !arch.has_mma(shape.input.type))) return false;
  const std::int64_t windows = shape.output.batches * volume_of(shape.output.extents);
  const std::int64_t columns = shape.taps() * round_up(shape.group_inputs(), 128), outputs = shape.group_outputs();
  const std::int64_t rows = std::max({windows, columns, outputs, shape.input.channels});
  const std::int64_t longer = shape.task == convolution_task::correlate ? columns : windows;
  return shape.group_inputs() * outputs >= 16 && rows < sm90::most_rows &&
         divide_up(longer, 64) * divide_up(outputs, 64) < max_tiles / shape.groups;
}

implicit_gemm_builder::implicit_gemm_builder(planner& plan, const placed_convolution& whole,
                                             const config_chooser& choose, convolution_steps& steps)
    : plan_(plan),
      choose_(choose),
      steps_(steps),
      groups_(whole.groups),
      input_(whole.input),
      input_at_(whole.input_at) {
  const element_type type = multiplied_type(plan.arch(), whole);
  if (input_.type != type || !has_whole_packs(input_, groups_))
    replace_by_copy(input_, input_at_, groups_, type, round_up(whole.group_inputs(), type.per_pack()), steps);
}

void implicit_gemm_builder::add_windows(gemm_description& to, windowed_side side, const windows& over,
                                        bool lies_along_k) const {
  const element_type type = input_.type;
  const auto channels = static_cast<int>(input_.channels / groups_);
  im2col_view& view = to.im2col;
  view = {.images = static_cast<int>(input_.batches),
          .extents = input_.extents,
          .image_stride = input_.batch_stride,
          .pixel_strides = input_.strides,
          .counts = over.counts,
          .strides = over.strides,
          .kernel = over.kernel,
          .dilations = over.dilations,
          .channels = channels,
          .groups = static_cast<int>(groups_),
          .tap_width = static_cast<int>(round_up(channels, 8 * type.per_pack()))};
  for (int axis = 0; axis < 3; ++axis) {
    view.origin.at(axis) = -over.pads_begin.at(axis);
    view.by_count[axis] = divisor(over.counts.at(axis));
    view.by_kernel[axis] = divisor(over.kernel.at(axis));
  }

  // Windows that are just the pixels make a plain matrix.
  const std::optional<std::int64_t> spacing = pixel_stride(input_);
  const bool are_pixels = volume_of(over.kernel) == 1 && volume_of(over.strides) == 1 && view.origin == point{} &&
                          over.counts == input_.extents && spacing.has_value();

  // wgmma takes a tap in whole box rows of 128 bytes. It is nearly three times as fast as mma.sync, which pays for many
  // zeros. Along K it adds those zeros itself.
  const bool fills_box_rows = !lies_along_k && type.bits < 32 && plan_.arch().has_wgmma &&
                              sm90::can_fetch(view, type) && 8 * channels >= 3 * view.tap_width;
  if (are_pixels || !fills_box_rows) view.tap_width = channels;
  view.by_tap_width = divisor(view.tap_width);

  const std::int64_t windows = input_.batches * volume_of(over.counts),
                     columns = volume_of(over.kernel) * view.tap_width;
  const std::int64_t window_stride = are_pixels && windows > 1 ? spacing.value_or(0) : type.per_pack();
  to.k = lies_along_k ? columns : windows;
  to.windowed = are_pixels ? windowed_side::none : side;
  gemm_operand& operand = side == windowed_side::left ? to.left : to.right;
  operand = {lies_along_k ? windows : columns,
             {nullptr, type, lies_along_k ? window_stride : 1, lies_along_k ? 1 : window_stride}};
  operand.values.batch_strides[to.batches.rank - 1] = groups_ > 1 ? channels : 0;
}

void implicit_gemm_builder::add_gemm(const gemm_description& shape,
                                     const std::function<void(gemm_description&, const run_memory&)>& bind) {
  const config_launch launch(plan_.notes, shape, choose_(gemm_configs_for(plan_, shape, max_elements)));
  const place own = steps_.reserve(launch.workspace_bytes());
  steps_.add(launch.launches(), [=](const context& on, const run_memory& memory) {
    gemm_description bound = shape;
    bind(bound, memory);
    launch.run(on, bound, static_cast<std::byte*>(memory[own]));
  });
}

/// The GEMM has a row for each window, and a column for each of a group's outputs.
void implicit_gemm_builder::add_gather(placed_convolution part) {
  const std::int64_t outputs = part.group_outputs();
  gemm_description shape{{.batches = {1, {static_cast<std::uint32_t>(groups_)}}}};
  shape.fusion = {view_of(part.bias, outputs, true), part.activation, part.output_scale, part.output_zero_point};
  add_windows(shape, windowed_side::left, part.over, true);
  shape.quantization.left.scales = view_of(part.input_scale, outputs, false);

  const std::int64_t width = shape.im2col.tap_width;
  const data_type type = is_integer(input_.type) ? part.weights.type : input_.type.id;
  if (width != part.group_inputs() || type != part.weights.type || part.weights_at.first_byte % 16 != 0 ||
      !joint_stride(part.weights_layout(), 2, 6)) {
    replace_weights_by_copy(part, type, width, steps_);
  }
  const filter& weights = part.weights;
  shape.right = {
      outputs, {nullptr, type, weights.output_stride, weights.input_stride, {groups_ > 1 ? weights.group_stride : 0}}};
  shape.quantization.right.scales = view_of(part.weight_scales, outputs, false);

  const bool is_matrix = pixel_stride(part.output).has_value();
  const image output = is_matrix ? part.output : dense_like(part.output, part.output.type, part.output.channels);
  const place output_at = is_matrix ? part.output_at : steps_.reserve(bytes_in(output));
  shape.output = {nullptr,
                  output.type,
                  pixel_stride(output).value_or(0),
                  output.channel_stride,
                  {groups_ > 1 ? outputs * output.channel_stride : 0}};

  add_gemm(shape, [input_at = input_at_, weights_at = part.weights_at, output_at](gemm_description& to,
                                                                                  const run_memory& memory) {
    to.left.values.data = memory[input_at];
    to.right.values.data = memory[weights_at];
    to.output.data = memory[output_at];
    to.fusion.bias.data = const_cast<void*>(memory.bound.bias.data);
    to.quantization.left.scales.data = const_cast<void*>(memory.bound.input_scale.data);
    to.quantization.right.scales.data = const_cast<void*>(memory.bound.weight_scales.data);
  });
  if (!is_matrix && !try_channel_copy(output, output_at, part.output, part.output_at, 1, steps_)) {
    steps_.add_copy(layout_of(output, 1, output.channels), output_at, layout_of(part.output, 1, output.channels),
                    part.output_at);
  }
}

/// K runs over the windows. It is long and the weights are few, so it is split into parts that fill the device.
void implicit_gemm_builder::add_correlation(placed_convolution whole) {
  const std::int64_t outputs = whole.group_outputs();
  image& output = whole.output;
  if (output.type != input_.type || !pixel_stride(output))
    replace_by_copy(output, whole.output_at, 1, input_.type, output.channels, steps_);

  gemm_description shape{{.batches = {2, {1, static_cast<std::uint32_t>(groups_)}}}};
  add_windows(shape, windowed_side::right, whole.over, false);
  shape.left = {outputs,
                {nullptr,
                 output.type,
                 output.channel_stride,
                 pixel_stride(output).value_or(0),
                 {0, groups_ > 1 ? outputs * output.channel_stride : 0}}};
  const std::int64_t columns = shape.n(), group_size = outputs * columns;

  // The sums lie as the weights do.
  const bool are_outputs_fastest = std::abs(whole.weights.output_stride) < std::abs(whole.weights.input_stride);
  if (are_outputs_fastest) shape.transpose();
  const std::int64_t tiles =
      groups_ * divide_up(shape.m(), sm90::tile_rows) * divide_up(shape.n(), sm90::most_tile_columns);
  const std::int64_t most_parts = std::max<std::int64_t>(capabilities().multiprocessors / tiles, 1);
  const std::int64_t deepest = most_depth({input_.type}, {input_.type}, whole.weights.type);
  shape.part_depth = round_up(std::clamp<std::int64_t>(divide_up(shape.k, most_parts), 256, deepest), 128);
  const std::int64_t parts = divide_up(shape.k, shape.part_depth);
  shape.batches.extents[0] = static_cast<std::uint32_t>(parts);
  shape.output = {nullptr, data_type::f32, shape.n(), 1, {groups_ * group_size, group_size}};

  const place sums_at = steps_.reserve(bytes_of(data_type::f32, parts * groups_ * group_size));
  add_gemm(shape,
           [=, input_at = input_at_, output_at = whole.output_at](gemm_description& to, const run_memory& memory) {
             to.left.values.data = memory[are_outputs_fastest ? input_at : output_at];
             to.right.values.data = memory[are_outputs_fastest ? output_at : input_at];
             to.output.data = memory[sums_at];
           });

  const point& kernel = whole.over.kernel;
  const std::int64_t input_stride = are_outputs_fastest ? outputs : 1, tap = input_stride * shape.im2col.tap_width;
  const tensor_layout sums(data_type::f32,
                           {parts, groups_, outputs, kernel[0], kernel[1], kernel[2], whole.group_inputs()},
                           {groups_ * group_size, group_size, are_outputs_fastest ? 1 : columns,
                            tap * kernel[1] * kernel[2], tap * kernel[2], tap, input_stride});
  steps_.add_sum_of_parts(plan_, sums, sums_at, whole);
}

}  // namespace gantry::detail
