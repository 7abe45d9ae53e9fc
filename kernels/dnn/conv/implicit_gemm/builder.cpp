#include "kernels/dnn/conv/implicit_gemm/builder.hpp"

#include "kernels/dnn/conv/implicit_gemm/rewrites.hpp"
#include "kernels/gemm/epilogues/wgmma_routes.hpp"
#include "kernels/gemm/loaders/tma_limits.hpp"
#include "kernels/gemm/plan.hpp"
#include "kernels/gemm/schedulers/persistent.hpp"

namespace gantry::detail {
namespace {

/// Views per-channel numbers with a batch for each group, as the rows of an operand or as the columns of a bias.
matrix_view view_of(const channel_numbers& numbers, std::int64_t group_outputs, bool are_columns) {
  return {.type = numbers.type,
          .row_stride = are_columns ? 0 : numbers.stride,
          .column_stride = are_columns ? numbers.stride : 0,
          .batch_strides = {numbers.stride * group_outputs}};
}

/// Returns whether the wgmma kernel can store that GEMM's rows to the image's own pixels.
bool can_store_pixels(const gemm_description& shape, const image& to, std::int64_t groups) {
  return sm90::route_of(shape) != sm90::output_route::general && has_whole_packs(to, groups) && to.extents[0] == 1 &&
         (shape.batches.count() == 1 || bytes_of(to.type, to.channels / groups) % 128 == 0) &&
         to.batch_stride < std::int64_t{1} << 37 && to.strides[1] < 1 << 26;
}

pixel_rows pixels_of(const image& of) {
  return {static_cast<int>(of.batches),
          divisor(of.extents[1]),
          divisor(of.extents[2]),
          of.batch_stride,
          of.strides[1],
          of.strides[2]};
}

/// Returns whether each channel is a contiguous line of whole packs.
bool has_dense_planes(const image& of) {
  const std::int64_t steps = of.batch_stride | of.channel_stride;
  return joint_stride(layout_of(of), 1, 4) == 1 && steps > 0 && steps % of.type.per_pack() == 0;
}

}  // namespace

bool implicit_gemm_builder::suits(const arch_traits& arch, const convolution& shape) {
  const bool has_zero_points = shape.input_zero_point.exists() || shape.weight_zero_points.exists();
  if (has_zero_points || (is_integer(shape.input.type) && !arch.has_mma(shape.input.type))) return false;
  const std::int64_t windows = shape.output.batches * volume_of(shape.output.extents);
  const std::int64_t columns = shape.taps() * round_up(shape.group_inputs(), 128), outputs = shape.group_outputs();
  const std::int64_t rows = std::max({windows, columns, outputs, shape.input.channels});
  const std::int64_t longer = shape.task == convolution_task::correlate ? columns : windows;
  return (shape.groups == 1 ? shape.taps() : 1) * shape.group_inputs() * outputs >= 16 && rows < sm90::most_rows &&
         divide_up(longer, 64) * divide_up(outputs, 64) < max_tiles / shape.groups;
}

implicit_gemm_builder::implicit_gemm_builder(planner& plan, const placed_convolution& whole,
                                             const config_chooser& choose, convolution_steps& steps)
    : plan_(plan),
      choose_(choose),
      steps_(steps),
      groups_(whole.groups),
      is_by_samples_(is_by_samples(whole)),
      input_(whole.input),
      input_at_(whole.input_at) {
  const element_type type = multiplied_type(plan.arch(), whole);
  if (is_by_samples_ || (input_.type == type && has_whole_packs(input_, groups_))) return;
  steps.replace_by_copy(input_, input_at_, groups_, type, round_up(whole.group_inputs(), type.per_pack()));
  note_copied_image(plan);
}

bool implicit_gemm_builder::may_use_wgmma() const {
  return plan_.arch().has_wgmma && (input_.type != data_type::f32 || plan_.options.allow_tf32);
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
                          over.counts == input_.extents && spacing.has_value() && !to.taps.exist();

  // wgmma takes a tap in whole box rows of 128 bytes. It is nearly three times as fast as mma.sync, which pays for many
  // zeros. Along K it adds those zeros itself.
  const bool fills_box_rows =
      !lies_along_k && may_use_wgmma() && sm90::can_fetch(view, type) && 8 * channels >= 3 * view.tap_width;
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

gemm_config implicit_gemm_builder::config_for(const gemm_description& shape) const {
  note_exact_f32(plan_, shape);
  return choose_(gemm_configs_for(plan_, shape, max_elements));
}

void implicit_gemm_builder::add_gemm(const gemm_description& shape, const gemm_config& config,
                                     const std::array<place, 3>& places) {
  const config_launch launch(plan_.notes, shape, config);
  const place own = steps_.reserve(launch.workspace_bytes());
  if (arrangement_of(shape.left) != arrangement::scattered) steps_.rely_on_alignment(places[0]);
  if (arrangement_of(shape.right) != arrangement::scattered) steps_.rely_on_alignment(places[1]);
  if (shape.output_pixels.exists()) steps_.rely_on_alignment(places[2]);
  steps_.add(launch.launches(), [=](const context& on, const run_memory& memory) {
    gemm_description bound = shape;
    bound.left.values.data = memory[places[0]];
    bound.right.values.data = memory[places[1]];
    bound.output.data = memory[places[2]];
    bound.fusion.bias.data = const_cast<void*>(memory.bound.bias.data);
    bound.quantization.left.scales.data = const_cast<void*>(memory.bound.input_scale.data);
    bound.quantization.right.scales.data = const_cast<void*>(memory.bound.weight_scales.data);
    launch.run(on, bound, static_cast<std::byte*>(memory[own]));
  });
}

bool implicit_gemm_builder::is_by_samples(const convolution& whole) const {
  const image &input = whole.input, &output = whole.output;
  const bool is_pointwise = whole.taps() == 1 && volume_of(whole.over.strides) == 1 &&
                            whole.over.pads_begin == point{} && input.extents == output.extents && whole.groups == 1;
  if (!is_pointwise || !has_dense_planes(input) || !has_dense_planes(output) || volume_of(input.extents) < 192 ||
      input.type != multiplied_type(plan_.arch(), whole) || is_integer(input.type))
    return false;
  if (whole.task != convolution_task::correlate) return whole.weights.type == input.type && !whole.bias.exists();

  // Each sample leaves sums of its own, which must cost less than copies of the images would.
  const std::int64_t pixels = volume_of(input.extents);
  return output.type == input.type && pixels <= most_depth({input.type}, {input.type}, whole.weights.type) &&
         bytes_of(data_type::f32, input.channels * output.channels) <=
             bytes_of(input.type, (input.channels + output.channels) * pixels);
}

void implicit_gemm_builder::add_gather_by_samples(const placed_convolution& part) {
  const image &input = part.input, &output = part.output;
  gemm_description shape{
      {.batches = {1, {static_cast<std::uint32_t>(input.batches)}},
       .k = input.channels,
       .left = {output.channels, {nullptr, input.type, part.weights.output_stride, part.weights.input_stride}},
       .right = {volume_of(input.extents), {nullptr, input.type, 1, input.channel_stride, {input.batch_stride}}},
       .output = {nullptr, output.type, output.channel_stride, 1, {output.batch_stride}}}};
  shape.fusion = {{}, part.activation, part.output_scale};
  add_gemm(shape, config_for(shape), {part.weights_at, part.input_at, part.output_at});
}

/// The GEMM has a row for each window, and a column for each of a group's outputs. If there is one group, an output in
/// the workspace must be padded.
void implicit_gemm_builder::add_gather(placed_convolution part) {
  if (is_by_samples_) return add_gather_by_samples(part);
  const std::int64_t outputs = part.group_outputs();
  gemm_description shape{{.batches = {1, {static_cast<std::uint32_t>(groups_)}}}};
  shape.fusion = {view_of(part.bias, outputs, true), part.activation, part.output_scale, part.output_zero_point};
  add_windows(shape, windowed_side::left, part.over, true);
  shape.quantization.left.scales = view_of(part.input_scale, outputs, false);

  const std::int64_t width = shape.im2col.tap_width;
  const data_type type = is_integer(input_.type) ? part.weights.type.id : input_.type.id;
  if (width != part.group_inputs() || type != part.weights.type || part.weights_at.first_byte % 16 != 0 ||
      !joint_stride(part.weights_layout(), 2, 6)) {
    steps_.replace_weights_by_copy(part, type, width);
  }
  const filter& weights = part.weights;
  shape.right = {
      outputs, {nullptr, type, weights.output_stride, weights.input_stride, {groups_ > 1 ? weights.group_stride : 0}}};
  shape.quantization.right.scales = view_of(part.weight_scales, outputs, false);

  const image& wanted = part.output;
  const bool is_matrix = pixel_stride(wanted).has_value() && (wanted.channel_stride == 1 || wanted.channels == 1);
  const image output = is_matrix ? wanted : groups_ == 1 ? padded_like(wanted, wanted.type) : wanted.dense(wanted.type);
  shape.output = {nullptr, output.type, pixel_stride(output).value_or(0), 1, {groups_ > 1 ? outputs : 0}};
  const bool is_wanted_padded = groups_ == 1 && part.output_at.in == place::memory::workspace;
  shape.has_padded_output = is_matrix ? is_wanted_padded : groups_ == 1;
  const gemm_config config = config_for(shape);
  image stored = wanted;
  if (is_wanted_padded) stored.channels = round_up(wanted.channels, wanted.type.per_pack());
  if (!is_matrix && config.loop == main_loop::wgmma && !config.transposes && can_store_pixels(shape, stored, groups_))
    shape.output_pixels = pixels_of(wanted);
  if (is_matrix || shape.output_pixels.exists())
    return add_gemm(shape, config, {input_at_, part.weights_at, part.output_at});

  const place output_at = steps_.reserve(output);
  add_gemm(shape, config, {input_at_, part.weights_at, output_at});
  steps_.add_copy(layout_of(output), output_at, layout_of(wanted), part.output_at);
}

bool implicit_gemm_builder::add_phases_at_once(const placed_convolution& whole) {
  if (add_listed_phases(whole, whole.output)) return true;
  if (volume_of(whole.over.strides) == 1) return false;
  // Otherwise they meet in a copy, whose pixels are whole box rows and whose extents are whole strides.
  placed_convolution padded = whole;
  for (const int axis : {1, 2})
    padded.output.extents.at(axis) =
        static_cast<int>(round_up(whole.output.extents.at(axis), whole.over.strides.at(axis)));
  const element_type type = whole.output.type;
  const image stored = dense_like(padded.output, type, round_up(whole.output.channels, 8 * type.per_pack()));
  // A GEMM for each phase takes about three launches. Unless the output is whole packs it also takes a copy, which with
  // the channels last writes only parts of sectors.
  const device_capabilities& device = capabilities();
  const int copies = has_whole_packs(whole.output, 1) ? 0 : whole.output.are_channels_fastest() ? 2 : 1;
  const std::int64_t more_bytes = 2 * bytes_of(type, stored.size() - copies * whole.output.size());
  const double saved_clocks =
      3 * plan_.arch().costs->pass_launch * static_cast<double>(volume_of(whole.over.strides) - 1);
  if (static_cast<double>(more_bytes) > saved_clocks * device.memory_bytes_per_clock * device.multiprocessors)
    return false;
  padded.output = stored;
  padded.output.channels = whole.output.channels;
  convolution_steps before = steps_;
  padded.output_at = steps_.reserve(stored);
  if (!add_listed_phases(padded, stored)) {
    steps_ = std::move(before);
    return false;
  }
  padded.output.extents = whole.output.extents;
  steps_.add_copy(layout_of(padded.output), padded.output_at, layout_of(whole.output), whole.output_at);
  return true;
}

/// The GEMM has a batch for each phase, and a row for each of a phase's pixels. `stored` is the output, with any
/// further channels that may be overwritten.
bool implicit_gemm_builder::add_listed_phases(placed_convolution whole, const image& stored) {
  const element_type type = input_.type;
  const std::optional<listed_phases> phases = list_phases(whole);
  const bool is_input_padded = input_.channels != whole.input.channels;
  if (!phases || !plan_.arch().has_wgmma || !is_working(type)) return false;
  const auto [down, across] = std::pair(whole.over.strides[1], whole.over.strides[2]);
  const image& wanted = whole.output;
  gemm_description shape{{.batches = {2, {static_cast<std::uint32_t>(across), static_cast<std::uint32_t>(down)}}}};
  shape.taps = phases->taps;
  shape.fusion = {view_of(whole.bias, 0, true), whole.activation};
  add_windows(shape, windowed_side::left, phases->over, true);
  shape.k = divide_up(whole.taps(), shape.batches.count()) * input_.channels;  // The cost model takes an average phase.
  shape.output = {nullptr,
                  wanted.type,
                  phases->first.strides[2],
                  1,
                  {across > 1 ? wanted.strides[2] : 0, down > 1 ? wanted.strides[1] : 0}};
  shape.output_pixels = pixels_of(phases->first);
  shape.has_padded_output = stored.channels > wanted.channels;

  // The weights serve as they lie if their taps are evenly spaced, and wgmma can read a tap.
  const auto take_weights = [&](const filter& weights) {
    const std::int64_t tap = joint_stride(whole.weights_layout(weights, 1, false), 3, 6).value_or(0);
    shape.right = {wanted.channels, {nullptr, weights.type, weights.output_stride, weights.input_stride}};
    shape.taps.weights_stride = tap;
    return weights.type == type && tap > 0 && tap % type.per_pack() == 0 && tap < std::int64_t{1} << 37 &&
           is_copied_whole(shape, shape.right, main_loop::wgmma);
  };
  const bool needs_copy = is_input_padded || !take_weights(whole.weights);
  if (needs_copy && (shape.batches.count() == 1 || !take_weights(whole.dense_weights(type, input_.channels))))
    return false;
  const std::vector<gemm_config> configs = gemm_configs_for(plan_, shape, 0);
  if (configs.empty() || !can_store_pixels(shape, stored, 1)) return false;

  if (shape.batches.count() == 1) {  // It saves only a copy, which another kernel may make up for.
    gemm_description gather = shape;
    gather.taps = {};
    const double other = least_clocks(plan_, gather);
    if (other + plan_.arch().costs->pass_launch < configs.front().clocks) return false;
    if (pixel_stride(wanted) == shape.output.row_stride) shape.output_pixels = {};
  }
  if (needs_copy) steps_.replace_weights_by_copy(whole, type, input_.channels);
  add_gemm(shape, choose_(configs), {input_at_, whole.weights_at, whole.output_at});
  return true;
}

}  // namespace gantry::detail
