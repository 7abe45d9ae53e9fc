#include "kernels/dnn/conv/implicit_gemm/rewrites.hpp"

namespace gantry::detail {
namespace {

/// The channels that one step of a GEMM takes.
std::int64_t step_channels(element_type type) { return std::int64_t{8} * type.per_pack(); }

data_type weights_type(const arch_traits& arch, const convolution& shape) {
  return is_integer(shape.input.type) ? shape.weights.type.id : multiplied_type(arch, shape);
}

place offset_by(place at, data_type type, std::int64_t elements) {
  return {at.in, at.first_byte + bytes_of(type, elements)};
}

/// The channels of a pixel that holds a column of a window, and the pixels of such a row.
std::int64_t folded_width(const convolution& shape) {
  return round_up(shape.over.kernel[1] * shape.input.channels, shape.input.type.per_pack());
}
std::int64_t folded_span(const windows& over) {
  return std::int64_t{over.counts[2] - 1} * over.strides[2] + over.kernel[2];
}

}  // namespace

data_type multiplied_type(const arch_traits& arch, const convolution& shape) {
  const data_type type = shape.input.type;
  const data_type other = shape.task == convolution_task::correlate ? shape.output.type.id : shape.weights.type.id;
  return is_integer(type) || (type == other && arch.has_mma(type)) ? type : data_type::f32;
}

std::int64_t groups_to_merge(const arch_traits& arch, const convolution& shape) {
  const element_type type = multiplied_type(arch, shape);
  const auto cost_of = [&](std::int64_t merged) {
    const std::int64_t inputs = merged * shape.group_inputs(), steps = divide_up(inputs, step_channels(type));
    // TMA cannot fetch a group that ends within a step, and the other loops are about three times as slow.
    const bool is_slow = arch.has_wgmma && merged < shape.groups && inputs % step_channels(type) != 0;
    return shape.groups / merged * steps * divide_up(merged * shape.group_outputs(), 64) * (is_slow ? 3 : 1);
  };
  std::int64_t best = 1;
  for (std::int64_t merged = 2; merged <= shape.groups && merged * shape.group_inputs() <= 256; ++merged) {
    if (shape.groups % merged == 0 && cost_of(merged) < cost_of(best)) best = merged;
  }
  return best;
}

placed_convolution with_merged_groups(const arch_traits& arch, placed_convolution part, std::int64_t merged,
                                      convolution_steps& steps) {
  const placed_convolution given = part;
  part.groups /= merged;
  if (merged == 1 || part.task == convolution_task::correlate) return part;

  part.weights = part.dense_weights(weights_type(arch, part), part.group_inputs());
  part.weights_at = steps.reserve(part.weights.type, part.groups * part.weights.group_stride, /*clears=*/true);
  steps.add_copy(given.weights_layout(given.weights, merged, false), given.weights_at,
                 given.weights_layout(part.weights, merged, true), part.weights_at);
  return part;
}

bool should_fold_taps(const arch_traits& arch, const convolution& shape) {
  const windows& over = shape.over;
  const element_type type = shape.input.type;
  if (shape.task == convolution_task::scatter || shape.groups > 1 || type != multiplied_type(arch, shape) ||
      over.dilations[2] > 1 || folded_span(over) > 2 * std::int64_t{shape.input.extents[2]} + 16)
    return false;

  // These count steps for each window. A copy of 64 bytes costs about as much as one, or of 40 where it gathers them.
  // Only TMA takes a whole step for each tap. The other loaders round a tap up to a pack.
  const std::int64_t taps = std::int64_t{over.kernel[1]} * over.kernel[2], step = step_channels(type);
  const std::int64_t tap_width = round_up(shape.input.channels, arch.has_wgmma ? step : type.per_pack());
  const std::int64_t copied = bytes_of(type, folded_width(shape) * folded_span(over)) / over.counts[2] /
                              (shape.input.channels % type.per_pack() == 0 ? 64 : 40);
  const std::int64_t saved = shape.input.is_vectorizable(type) ? 0 : 1;
  return divide_up(folded_width(shape) * over.kernel[2], step) + copied <
         divide_up(taps * tap_width, step) + saved - (taps == 1 ? 1 : 0);
}

filter unfolded_weights(filter folded, const convolution& original, std::int64_t folded_channels) {
  folded.tap_strides[1] = original.input.channels * folded.input_stride;
  folded.tap_strides[2] = folded_channels / original.over.kernel[2] * folded.input_stride;
  return folded;
}

placed_convolution with_taps_as_channels(const arch_traits& arch, placed_convolution part, convolution_steps& steps) {
  const placed_convolution given = part;
  windows& over = part.over;
  image folded = part.input;
  folded.extents[1] = over.counts[1];
  folded.extents[2] = static_cast<int>(folded_span(over));
  folded = dense_like(folded, folded.type, folded_width(given));
  part.input_at = steps.reserve(folded);
  placed_convolution copy{
      {.input = given.input, .output = folded, .over = over}, given.input_at, given.input_at, part.input_at};
  copy.over.strides[2] = 1;
  steps.add(copy, plan_channel_copy({"convolution"}, copy));
  steps.copies_operands = true;

  part.input = folded;
  part.input.channels *= over.kernel[2];
  part.input.strides[2] *= over.strides[2];
  part.input.extents[2] = over.counts[2];
  for (const int axis : {1, 2}) {
    over.kernel.at(axis) = over.strides.at(axis) = over.dilations.at(axis) = 1;
    over.pads_begin.at(axis) = over.pads_end.at(axis) = 0;
  }
  if (part.task == convolution_task::correlate) return part;

  part.weights = part.dense_weights(weights_type(arch, part), part.input.channels);
  part.weights_at = steps.reserve(part.weights.type, part.weights.group_stride, /*clears=*/true);
  steps.add_copy(given.weights_layout(given.weights, 1, false), given.weights_at,
                 given.weights_layout(unfolded_weights(part.weights, given, part.input.channels), 1, false),
                 part.weights_at);
  return part;
}

/// Output p meets input p - pad + tap. So input q meets output q - (last tap - pad) + tap, with the taps in reverse.
std::optional<placed_convolution> with_windows_on_output(const convolution& shape) {
  constexpr std::int64_t most_outputs = 31;
  const windows& given = shape.over;
  if (shape.task != convolution_task::correlate || shape.groups > 1 || shape.taps() == 1 ||
      volume_of(given.strides) > 1 || shape.input.type != shape.output.type ||
      shape.output.channels > std::min(most_outputs, shape.input.channels / 2))
    return std::nullopt;
  placed_convolution part{shape};
  std::swap(part.input, part.output);
  std::swap(part.input_at, part.output_at);
  std::swap(part.weights.input_stride, part.weights.output_stride);
  part.over.counts = shape.input.extents;
  for (int axis = 0; axis < 3; ++axis) {
    const int last = given.kernel.at(axis) - 1;
    part.over.pads_begin.at(axis) = last * given.dilations.at(axis) - given.pads_begin.at(axis);
    part.over.pads_end.at(axis) = shape.input.extents.at(axis) - given.counts.at(axis) + given.pads_begin.at(axis);
    if (part.over.pads_begin.at(axis) < 0 || part.over.pads_end.at(axis) < 0) return std::nullopt;
    part.weights_at = offset_by(part.weights_at, shape.weights.type, last * shape.weights.tap_strides.at(axis));
    part.weights.tap_strides.at(axis) *= -1;
  }
  return part;
}

/// Output q s + p meets input q + (p + pad - tap) / s at each tap for which that is whole.
std::optional<listed_phases> list_phases(const convolution& shape) {
  const windows& given = shape.over;
  const bool is_flat = given.kernel[0] == 1 && given.strides[0] == 1 && shape.input.extents[0] == 1 &&
                       shape.output.extents[0] == 1 && given.pads_begin[0] == 0;
  if (!is_flat || shape.groups > 1 || !shape.has_plain_floats() || given.dilations != point{1, 1, 1} ||
      shape.taps() == 1 || shape.taps() > tap_lists::most_taps || volume_of(given.strides) > tap_lists::most_batches)
    return std::nullopt;

  listed_phases found{given, shape.output};
  for (const int axis : {1, 2}) {
    const int stride = given.strides.at(axis), kernel = given.kernel.at(axis), pad = given.pads_begin.at(axis);
    if (kernel < stride || kernel >= tap_lists::widest || pad >= kernel || pad < 0 ||
        shape.output.extents.at(axis) % stride != 0)
      return std::nullopt;
    found.over.pads_begin.at(axis) = (kernel - 1 - pad) / stride;
    found.over.kernel.at(axis) = found.over.pads_begin.at(axis) + (stride - 1 + pad) / stride + 1;
    found.over.strides.at(axis) = 1;
    found.over.counts.at(axis) = found.first.extents.at(axis) /= stride;
    found.first.strides.at(axis) *= stride;
  }

  tap_lists& lists = found.taps;
  int batch = 0;
  for_each_point({}, given.strides, [&](const point& phase) {
    for_each_point({}, given.kernel, [&](const point& tap) {
      const auto distance = [&](int axis) { return phase[axis] + given.pads_begin[axis] - tap[axis]; };
      if (distance(1) % given.strides[1] != 0 || distance(2) % given.strides[2] != 0) return;
      const auto from_corner = [&](int axis) {
        return static_cast<std::uint8_t>(distance(axis) / given.strides[axis] + found.over.pads_begin[axis]);
      };
      lists.taps[lists.count++] = {from_corner(1), from_corner(2),
                                   static_cast<std::uint8_t>(tap[1] * given.kernel[2] + tap[2])};
    });
    lists.firsts[++batch] = lists.count;
  });
  return found;
}

bool should_merge_phases(const convolution& shape) {
  const windows& over = shape.over;
  const double phases = static_cast<double>(over.strides[0]) * over.strides[1] * over.strides[2];
  return shape.task == convolution_task::scatter && shape.groups == 1 && shape.has_plain_floats() &&
         over.dilations == point{1, 1, 1} && phases > 1 &&
         phases <= std::max<double>(static_cast<double>(shape.taps()), 8) &&
         (shape.output.channels <= 32 || phases > most_phases);
}

/// Output q s + p meets input q + d at tap p + pad - s d. With the taps padded to whole strides, and the strides in
/// reverse, that is a gather's filter for each p.
placed_convolution with_phases_as_channels(const arch_traits& arch, const placed_convolution& whole,
                                           convolution_steps& steps) {
  const element_type type = multiplied_type(arch, whole);
  const point& strides = whole.over.strides;
  const std::int64_t outputs = whole.output.channels, inputs = whole.input.channels;
  placed_convolution part = whole, padded = whole;
  part.task = convolution_task::gather;
  part.bias = {};
  part.activation = dnn::activation_function::none;
  point shift{};
  for (int axis = 0; axis < 3; ++axis) {
    const int stride = strides.at(axis), pad = whole.over.pads_begin.at(axis);
    const int last = (stride - 1 + pad) / stride;
    shift.at(axis) = stride * last - pad;
    part.over.kernel.at(axis) = static_cast<int>(divide_up(whole.over.kernel.at(axis) + shift.at(axis), stride));
    part.over.strides.at(axis) = 1;
    part.over.pads_begin.at(axis) = part.over.kernel.at(axis) - 1 - last;
    part.over.counts.at(axis) = static_cast<int>(divide_up(whole.output.extents.at(axis), stride));
    padded.over.kernel.at(axis) = part.over.kernel.at(axis) * stride;
  }

  // A bias or an activation must meet sums that have not been rounded yet.
  const bool is_finished = !whole.bias.exists() && whole.activation == dnn::activation_function::none;
  part.output.extents = part.over.counts;
  part.output = dense_like(part.output, is_finished ? whole.output.type.id : data_type::f32,
                           round_up(volume_of(strides) * outputs, 8));
  part.output_at = steps.reserve(part.output);

  padded.weights = padded.dense_weights(type, inputs);
  part.weights = part.dense_weights(type, inputs);
  const std::int64_t padded_size = round_up(padded.weights.group_stride, 128);
  const place padded_at = steps.reserve(type, padded_size + part.weights.group_stride, /*clears=*/true);
  part.weights_at = offset_by(padded_at, type, padded_size);
  steps.add_copy(whole.weights_layout(whole.weights, 1, false), whole.weights_at,
                 whole.weights_layout(padded.weights, 1, false),
                 offset_by(padded_at, type, padded.weights.offset_of(shift)));

  const point& kernel = part.over.kernel;
  const auto [depth, height, width] = padded.weights.tap_strides;
  const dimensions shape{strides[0], strides[1], strides[2], outputs, kernel[0], kernel[1], kernel[2], inputs};
  const tensor_layout reversed(type, shape,
                               {depth, height, width, padded.weights.output_stride, -strides[0] * depth,
                                -strides[1] * height, -strides[2] * width, 1});
  const point last_stride = run_of<int, 3>([&](int axis) { return (kernel[axis] - 1) * strides[axis]; });
  steps.add_copy(reversed, offset_by(padded_at, type, padded.weights.offset_of(last_stride)), {type, shape},
                 part.weights_at);
  return part;
}

}  // namespace gantry::detail
