// The gradient of a convolution's weights, as an implicit GEMM.
#include "kernels/dnn/conv/implicit_gemm/builder.hpp"
#include "kernels/gemm/loaders/tma_limits.hpp"
#include "kernels/gemm/long_k.hpp"
#include "kernels/gemm/schedulers/persistent.hpp"

namespace gantry::detail {

correlation_sums implicit_gemm_builder::add_correlation_by_samples(const placed_convolution& whole) {
  const auto operand_of = [](const image& of) {
    return gemm_operand{of.channels, {nullptr, of.type, of.channel_stride, 1, {of.batch_stride}}};
  };
  const std::int64_t samples = whole.input.batches, row = round_up(whole.input.channels, 4),
                     size = whole.output.channels * row;
  const gemm_description shape{{.batches = {1, {static_cast<std::uint32_t>(samples)}},
                                .k = volume_of(whole.input.extents),
                                .left = operand_of(whole.output),
                                .right = operand_of(whole.input),
                                .output = {nullptr, data_type::f32, row, 1, {size}}}};
  const place sums_at = steps_.reserve(bytes_of(data_type::f32, samples * size));
  add_gemm(shape, config_for(shape), {whole.output_at, whole.input_at, sums_at});
  return {sums_at, samples, size, {nullptr, data_type::f32, size, row, 1}};
}

/// K runs over the windows. It is long and the weights are few, so it is split into parts that fill the device.
std::optional<correlation_sums> implicit_gemm_builder::add_correlation(placed_convolution whole, bool may_finish) {
  if (is_by_samples_) return add_correlation_by_samples(whole);
  const std::int64_t outputs = whole.group_outputs();
  gemm_description shape{{.batches = {2, {1, static_cast<std::uint32_t>(groups_)}}}};
  add_windows(shape, windowed_side::right, whole.over, false);

  // wgmma turns f32 that lies across K, most cheaply on the left. So the windows go there. The other image is copied to
  // lie along K if it needs a copy anyway, or if many tiles would each turn it again.
  constexpr std::int64_t most_turned_rows = 1024;
  const bool turns_windows = input_.type == data_type::f32 && may_use_wgmma() && shape.has_windows() &&
                             sm90::can_fetch(shape.im2col, input_.type);
  image output = whole.output;
  const bool needs_copy =
      output.type != input_.type || !pixel_stride(output) || (groups_ == 1 && !has_whole_packs(output, 1));
  if (turns_windows && (needs_copy || !has_whole_packs(output, groups_) || shape.n() > most_turned_rows)) {
    output = dense_like(output, data_type::f32, 1);
    output.channels = whole.output.channels;
    output.channel_stride = round_up(shape.k, 32);
    const place copy_at = steps_.reserve(bytes_of(data_type::f32, output.channels * output.channel_stride));
    steps_.add_copy(layout_of(whole.output), std::exchange(whole.output_at, copy_at), layout_of(output), copy_at);
  } else if (needs_copy) {
    const std::int64_t width = groups_ == 1 ? round_up(output.channels, input_.type.per_pack()) : output.channels;
    steps_.replace_by_copy(output, whole.output_at, 1, input_.type, width);
  }
  shape.left = {outputs,
                {nullptr,
                 output.type,
                 output.channel_stride,
                 pixel_stride(output).value_or(0),
                 {0, groups_ > 1 ? outputs * output.channel_stride : 0}}};
  const std::int64_t columns = shape.n(), group_size = outputs * columns;

  // Otherwise the sums lie as the weights do.
  const bool are_outputs_fastest =
      turns_windows || (may_finish && std::abs(whole.weights.output_stride) < std::abs(whole.weights.input_stride));
  if (are_outputs_fastest) shape.transpose();
  const int tile_columns = input_.type.bits < 32 || turns_windows ? sm90::most_tile_columns : 128;
  const std::int64_t deepest = most_depth({input_.type}, {input_.type}, whole.weights.type);
  const auto depth_that_fills = [&](int rows, int its_columns, int blocks_each) {
    const std::int64_t tiles = groups_ * divide_up(shape.m(), rows) * divide_up(shape.n(), its_columns);
    const std::int64_t blocks = blocks_each * capabilities().multiprocessors;
    const std::int64_t waves = divide_up(tiles * divide_up(shape.k, deepest), blocks);
    return std::max<std::int64_t>(divide_up(shape.k, waves * blocks / tiles), 256);
  };
  const auto cut = [&](std::int64_t depth) {
    gemm_description result = shape;
    result.part_depth = round_up(depth, 128);
    const auto count = static_cast<std::uint32_t>(divide_up(shape.k, result.part_depth));
    result.batches.extents[0] = count;
    result.output = {
        nullptr, count == 1 ? whole.weights.type.id : data_type::f32, shape.n(), 1, {groups_ * group_size, group_size}};
    return result;
  };
  const auto clocks_of = [&](const gemm_description& candidate) {
    const std::int64_t count = candidate.batches.extents[0];
    const std::int64_t bytes = bytes_of(data_type::f32, count * groups_ * group_size);
    if (count > 1 && steps_.workspace_bytes() + bytes > plan_.options.workspace_limit)
      return std::numeric_limits<double>::infinity();
    return least_clocks(plan_, candidate) + (count > 1 ? merging_clocks(plan_, bytes) : 0);
  };

  // A cluster that splits K by itself needs no second launch, but may leave more of the device idle.
  std::vector depths{depth_that_fills(sm90::tile_rows, tile_columns, 1),
                     depth_that_fills(sm90::tile_rows, tile_columns, 2), depth_that_fills(sm90::tile_rows, 128, 1)};
  if (!may_use_wgmma() || (input_.type.bits == 32 && !turns_windows)) depths.push_back(depth_that_fills(64, 64, 2));
  if (shape.k <= deepest) depths.push_back(shape.k);
  shape = cut(std::ranges::min(depths, {}, [&](std::int64_t depth) { return clocks_of(cut(depth)); }));
  const std::int64_t parts = shape.batches.extents[0];
  const point& kernel = whole.over.kernel;
  const std::int64_t input_stride = are_outputs_fastest ? outputs : 1, tap = input_stride * shape.im2col.tap_width;

  // A single part needs no further sum, so it is rounded at once. It may even lie as the weights do.
  const filter sums{nullptr,      shape.output.type,
                    group_size,   are_outputs_fastest ? 1 : columns,
                    input_stride, {tap * kernel[1] * kernel[2], tap * kernel[2], tap}};
  const bool finishes = may_finish && parts == 1 && shape.im2col.tap_width == whole.group_inputs() &&
                        are_same_elements({"", whole.weights_layout(sums, 1, false)},
                                          {"", whole.weights_layout(whole.weights, 1, false)});
  const place sums_at = finishes ? whole.weights_at : steps_.reserve(bytes_of(sums.type, parts * groups_ * group_size));
  add_gemm(
      shape, config_for(shape),
      {are_outputs_fastest ? input_at_ : whole.output_at, are_outputs_fastest ? whole.output_at : input_at_, sums_at});
  if (finishes) return std::nullopt;
  return correlation_sums{sums_at, parts, groups_ * group_size, sums};
}

}  // namespace gantry::detail
