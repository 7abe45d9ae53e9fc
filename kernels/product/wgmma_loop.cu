#include "kernels/product/wgmma_loop.hpp"

#include <gantry/launch/occupancy.hpp>

#include "kernels/product/main_loops.hpp"

namespace gantry::detail {
namespace {

using namespace hopper;

template <data_type A, data_type B>
auto kernel_among(data_type left, data_type right) {
  if (left == A) return right == A ? wgmma_product<A, A> : wgmma_product<A, B>;
  return right == A ? wgmma_product<B, A> : wgmma_product<B, B>;
}

auto kernel_for(data_type left, data_type right, bool splits) {
  using enum data_type;
  if (splits)
    return left == f16 ? wgmma_product<f16, f16, splitting_block> : wgmma_product<bf16, bf16, splitting_block>;
  if (is_integer(left)) return kernel_among<s8, u8>(left, right);
  if (is_ocp_f8(left)) return kernel_among<f8_e4m3, f8_e5m2>(left, right);
  if (left == f32) return wgmma_product<f32, f32>;
  return left == f16 ? wgmma_product<f16, f16> : wgmma_product<bf16, bf16>;
}

CUtensorMap map_of(const matrix_view& view, std::int64_t length, map_axis lines, const batch_axis& batches,
                   int lines_per_box) {
  return make_tensor_map(view.data, view.type.bits / 8, length, lines, {batches.extent, batches.stride}, lines_per_box);
}

CUtensorMap map_of(const matrix_view& view, const window_view& windows) {
  pixel_walk walk{.channels = windows.channels * windows.groups,
                  .images = {windows.images, windows.image_stride},
                  .has_depth = windows.has_depth()};
  for (int axis = 0; axis < 3; ++axis) {
    walk.axes[axis] = {{windows.extents[axis], windows.pixel_strides[axis]},
                       windows.origin[axis],
                       windows.overhang(axis),
                       windows.strides[axis]};
  }
  return make_pixel_map(view.data, view.type.bits / 8, walk, box_lines);
}

void map_operand(const product& problem, bool has_longer_k, const product_operand& operand, CUtensorMap& map,
                 mapped_operand& mapped, matrix_view& coordinates) {
  const matrix_view& values = operand.values;
  const bool is_in_taps = has_longer_k && !operand.is_windowed;
  const std::int64_t depth = is_in_taps ? problem.windows.channels : problem.k;
  batch_axis batches(problem.batches, values);
  if (is_in_taps) {  // Each tap is a matrix of its own, which TMA pads with zeros.
    batches.extent = problem.k / problem.windows.tap_width;
    batches.stride = depth * values.column_stride;
  }
  const bool is_along_k = arrangement_of(operand) == arrangement::along_k;
  const int lines = static_cast<int>(operand.lines);
  const int lines_per_box = is_along_k && !operand.is_windowed ? std::min(lines, box_lines) : box_lines;
  map = operand.is_windowed ? map_of(values, problem.windows)
        : is_along_k        ? map_of(values, depth, {lines, values.row_stride}, batches, lines_per_box)
                            : map_of(values, lines, {depth, values.column_stride}, batches, lines_per_box);
  mapped = {lines, lines_per_box * line_bytes, is_along_k, operand.is_windowed, is_in_taps};
  coordinates = batches.coordinates;
}

void map_output(wgmma_problem& problem) {
  const product& common = problem.common;
  problem.route = route_of(common);
  if (problem.route == output_route::general) return;
  const int per_pack = common.output.type.per_pack();
  const batch_axis batches(common.batches, common.output);
  problem.mapped_columns = problem.right.lines / per_pack * per_pack;
  problem.output_map =
      map_of(common.output, problem.mapped_columns, {common.left.lines, common.output.row_stride}, batches, warp_rows);
  problem.output_batches = batches.coordinates;
}

}  // namespace

bool has_wgmma_loop(const device_capabilities& device) {
  return device.architecture == "sm_90" && device.max_cluster_size >= pair_blocks &&
         planning_scope::allows_matrix_cores();
}

bound_launch<product> plan_wgmma_loop(const product& shape, const product_method& method) {
  const bool splits = method.pairing == tile_pairing::along_k;
  const auto kernel = kernel_for(shape.left.values.type, shape.right.values.type, splits);
  const int cluster_blocks = splits ? method.splits : pair_blocks;
  const config options(block(block_threads), cluster(cluster_blocks), dynamic_shared(sizeof(wgmma_storage)));
  const auto resident =
      static_cast<int>(std::max<std::int64_t>(max_cooperative_grid(options, kernel) / cluster_blocks, 1));
  const tile_schedule schedule(shape, method, resident);
  const int stage_boxes = consumers + method.tile_columns / box_lines;

  return {
      options.with(grid(cluster_blocks, schedule.clusters())), kernel, [=](const product& given) {
        const product common = in_whole_lines(given);
        wgmma_problem problem{.schedule = schedule,
                              .k_steps = static_cast<int>(steps_of(given)),
                              .stages = (ring_boxes - inbox_boxes(method.splits, method.tile_columns)) / stage_boxes,
                              .stage_boxes = stage_boxes,
                              .common = common};
        map_operand(common, common.k > given.k, common.left, problem.left_map, problem.left, problem.left_batches);
        map_operand(common, common.k > given.k, common.right, problem.right_map, problem.right, problem.right_batches);
        map_output(problem);
        return problem;
      }};
}

}  // namespace gantry::detail
