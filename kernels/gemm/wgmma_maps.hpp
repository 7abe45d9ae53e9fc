// Fills in the wgmma GEMM's arguments for a run: its tensor maps, and how its stores overlap its loop.
#pragma once

#include "kernels/gemm/wgmma_problem.hpp"

namespace gantry::detail::sm90 {

/// TMA rounds f32 operands to tf32 as it loads them. wgmma would only drop their last bits.
inline CUtensorMapDataType operand_type(element_type type) {
  return type == data_type::f32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : map_type(type.bits / 8);
}

inline CUtensorMap map_of(const matrix_view& view, std::int64_t length, map_axis rows, const batch_axis& batches,
                          int rows_per_box) {
  return make_tensor_map(view.data, view.type.bits / 8, length, rows, {batches.extent, batches.stride}, rows_per_box,
                         operand_type(view.type));
}

inline CUtensorMap map_of(const matrix_view& view, const im2col_view& windows, int rows_per_box) {
  pixel_walk walk{.channels = windows.channels * windows.groups,
                  .images = {windows.images, windows.image_stride},
                  .has_depth = windows.has_depth()};
  for (int axis = 0; axis < 3; ++axis) {
    walk.axes[axis] = {{windows.extents[axis], windows.pixel_strides[axis]},
                       windows.origin[axis],
                       windows.overhang(axis),
                       windows.strides[axis]};
  }
  return make_im2col_map(view.data, view.type.bits / 8, walk, rows_per_box, operand_type(view.type));
}

inline void map_operand(wgmma_problem& problem, int side, bool has_longer_k, bool is_shared) {
  const gemm_description& common = problem.common;
  const gemm_operand& operand = side == left_side ? common.left : common.right;
  const matrix_view& values = operand.values;
  const tap_lists& lists = common.taps;
  const bool is_in_taps = (has_longer_k || lists.exist()) && !common.is_windowed(operand);
  const std::int64_t depth = is_in_taps ? common.im2col.channels : common.k;
  batch_axis batches(common.batches, values);
  if (is_in_taps) {  // Each tap is a matrix of its own, which TMA pads with zeros.
    batches.extent = lists.exist() ? lists.count : common.k / common.im2col.tap_width;
    batches.stride = lists.exist() ? lists.weights_stride : depth * values.column_stride;
  }
  const bool is_along_k = arrangement_of(operand) == arrangement::along_k;
  const int rows = static_cast<int>(operand.rows);
  const int step_depth = box_row_bytes * 8 / values.type.bits;
  const int rows_per_box = !is_along_k ? step_depth : common.is_windowed(operand) ? box_rows : std::min(rows, box_rows);
  problem.maps[side] = common.is_windowed(operand) ? map_of(values, common.im2col, rows_per_box)
                       : is_along_k ? map_of(values, depth, {rows, values.row_stride}, batches, rows_per_box)
                                    : map_of(values, rows, {depth, values.column_stride}, batches, rows_per_box);
  problem.coordinates[side] = batches.coordinates;
  problem.operands[side] = {.rows = rows,
                            .box_bytes = rows_per_box * box_row_bytes,
                            .sharers = is_shared ? (1 << pair_blocks) - 1 : 0,
                            .is_along_k = is_along_k,
                            .is_streamed = operand.is_streamed,
                            .is_windowed = common.is_windowed(operand),
                            .is_in_taps = is_in_taps,
                            .type = values.type};
}

inline void map_output(wgmma_problem& problem) {
  const gemm_description& common = problem.common;
  problem.route = route_of(common);
  if (problem.route == output_route::general || !can_map_output(common)) return;
  const int per_pack = common.output.type.per_pack();
  const batch_axis batches(common.batches, common.output);
  problem.mapped_columns = (problem.right().rows + (common.has_padded_output ? per_pack - 1 : 0)) / per_pack * per_pack;
  const int bytes = common.output.type.bits / 8;
  if (const pixel_rows& pixels = common.output_pixels; pixels.exists()) {
    const pixel_walk walk{.channels = static_cast<int>((batches.extent - 1) * batches.stride + problem.mapped_columns),
                          .axes = {{},
                                   {{pixels.by_height.value(), pixels.height_stride}, 0, 0, 1},
                                   {{pixels.by_width.value(), pixels.width_stride}, 0, 0, 1}},
                          .images = {pixels.images, pixels.image_stride}};
    problem.maps[output_side] = make_im2col_map(common.output.data, bytes, walk, warp_rows, map_type(bytes));
    problem.stores_pixels = 1;
    problem.batch_channels = static_cast<int>(batches.stride);
  } else {
    problem.maps[output_side] =
        make_tensor_map(common.output.data, bytes, problem.mapped_columns,
                        {common.groups.cut_rows() ? warp_rows : common.m(), common.output.row_stride},
                        {batches.extent, batches.stride}, warp_rows, map_type(bytes));
  }
  problem.coordinates[output_side] = batches.coordinates;
}

/// Chooses how the matrix cores stay busy while a tile is stored.
inline void overlap_stores(wgmma_problem& problem, const gemm_config& config) {
  int fewest_steps = problem.k_steps;
  for (std::uint32_t batch = 0; problem.tap_steps > 0 && batch < problem.common.batches.count(); ++batch)
    fewest_steps = std::min(fewest_steps, problem.tap_steps * problem.common.taps.count_in(batch));
  problem.keeps_sums = can_keep_sums(problem.common.left.values.type, config.tile_columns) &&
                       problem.route == output_route::blended && fewest_steps >= config.tile_columns / 64;

  // With no more steps than stages, the first warpgroup could get a whole tile ahead, and arrive at the ping-pong
  // barrier twice.
  problem.lag = !problem.keeps_sums && fewest_steps > problem.stages && problem.busy_warps == consumer_warps ? 3 : 0;
}

/// A cluster that splits K has few distinct bytes under way, since its inbox shortens the ring and other clusters read
/// the same boxes. Prefetching one lap ahead then saves an H100 up to a sixth. It only costs time with a longer ring,
/// with two splits, and for a streamed operand.
inline void plan_prefetches(wgmma_problem& problem, const gemm_config& config) {
  if (config.splits <= 2 || problem.stages > 6) return;
  for (const auto& [side, other_rows] : {std::pair{left_side, config.tile_columns}, {right_side, tile_rows}}) {
    if (problem.operands[side].is_streamed) continue;
    const auto readers = static_cast<unsigned>(divide_up(problem.operands[1 - side].rows, other_rows));
    problem.operands[side].prefetch_turns = static_cast<int>(std::bit_floor(readers));
    problem.operands[side].place_shift = std::countr_zero(static_cast<unsigned>(other_rows));
  }
}

/// Returns all the arguments. `given` has a run's pointers.
inline wgmma_problem arguments_for(const gemm_description& given, const gemm_config& config,
                                   const persistent_scheduler& schedule) {
  const auto k_steps = static_cast<int>(steps_of(given));
  wgmma_problem problem{
      .schedule = schedule,
      .k_steps = k_steps,
      .tap_steps = static_cast<int>(given.taps.exist() ? k_steps * given.im2col.channels / given.k : 0),
      .stages = stages_of(config, given.block_scales.exist()),
      .stage_boxes = stage_boxes_of(config.tile_columns),
      .splits = divisor(config.splits),
      .busy_warps = given.m() > box_rows || is_turned(given.right) ? consumer_warps : consumer_warps / consumers,
      .has_windows = given.has_windows(),
      .batch_rank = given.batches.rank,
      .common = in_whole_box_rows(given)};
  const bool has_longer_k = problem.common.k > given.k;
  map_operand(problem, left_side, has_longer_k, config.pairing == tile_pairing::side_by_side);
  map_operand(problem, right_side, has_longer_k, config.pairing == tile_pairing::stacked);
  map_output(problem);
  plan_prefetches(problem, config);
  overlap_stores(problem, config);
  return problem;
}

}  // namespace gantry::detail::sm90
