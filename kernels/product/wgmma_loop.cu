#include "kernels/core/loaded_code.hpp"
#include "kernels/product/wgmma_loop.hpp"
#include "platform/services.hpp"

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

void map_operand(wgmma_problem& problem, int side, bool has_longer_k, bool is_shared) {
  const product& common = problem.common;
  const product_operand& operand = side == left_side ? common.left : common.right;
  const matrix_view& values = operand.values;
  const bool is_in_taps = has_longer_k && !operand.is_windowed;
  const std::int64_t depth = is_in_taps ? common.windows.channels : common.k;
  batch_axis batches(common.batches, values);
  if (is_in_taps) {  // Each tap is a matrix of its own, which TMA pads with zeros.
    batches.extent = common.k / common.windows.tap_width;
    batches.stride = depth * values.column_stride;
  }
  const bool is_along_k = arrangement_of(operand) == arrangement::along_k;
  const int lines = static_cast<int>(operand.lines);
  const int lines_per_box = is_along_k && !operand.is_windowed ? std::min(lines, box_lines) : box_lines;
  problem.maps[side] = operand.is_windowed ? map_of(values, common.windows)
                       : is_along_k        ? map_of(values, depth, {lines, values.row_stride}, batches, lines_per_box)
                                    : map_of(values, lines, {depth, values.column_stride}, batches, lines_per_box);
  problem.coordinates[side] = batches.coordinates;
  problem.operands[side] = {.lines = lines,
                            .box_bytes = lines_per_box * line_bytes,
                            .sharers = is_shared ? (1 << pair_blocks) - 1 : 0,
                            .is_along_k = is_along_k,
                            .is_streamed = operand.is_streamed,
                            .is_windowed = operand.is_windowed,
                            .is_in_taps = is_in_taps};
}

void map_output(wgmma_problem& problem) {
  const product& common = problem.common;
  problem.route = route_of(common);
  if (problem.route == output_route::general || !can_map_output(common)) return;
  const int per_pack = common.output.type.per_pack();
  const batch_axis batches(common.batches, common.output);
  problem.mapped_columns = problem.right().lines / per_pack * per_pack;
  problem.maps[output_side] =
      map_of(common.output, problem.mapped_columns, {common.left.lines, common.output.row_stride}, batches, warp_rows);
  problem.coordinates[output_side] = batches.coordinates;
}

/// Chooses how the matrix cores stay busy while a tile is stored.
void overlap_stores(wgmma_problem& problem, const product_method& method) {
  problem.keeps_sums = can_keep_sums(problem.common.left.values.type, method.tile_columns) &&
                       problem.route == output_route::blended && problem.k_steps >= method.tile_columns / 64;

  // With no more steps than stages, the first warpgroup could get a whole tile ahead, and pass its turn twice.
  problem.lag = !problem.keeps_sums && problem.k_steps > problem.stages ? 3 : 0;
}

}  // namespace

/// Code for sm_90a runs on nothing else, and has no PTX to fall back on. So the driver itself says whether it can.
__global__ void probe_hopper_code() {}

bool has_wgmma_loop(const device_capabilities& device) {
  if (usable_cluster_size(device) < pair_blocks || !planning_scope::allows_matrix_cores()) return false;
  platform::kernel_limits unused;
  if (platform::describe_kernel(reinterpret_cast<const void*>(probe_hopper_code), nullptr, unused) == hipSuccess)
    return true;
  static_cast<void>(hipGetLastError());
  return false;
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
  const int stages = (ring_boxes - inbox_boxes(method.splits, method.tile_columns)) / stage_boxes;
  const auto k_steps = static_cast<int>(steps_of(shape));

  return {options.with(grid(cluster_blocks, schedule.clusters())), kernel, [=](const product& given) {
            wgmma_problem problem{.schedule = schedule,
                                  .k_steps = k_steps,
                                  .stages = stages,
                                  .stage_boxes = stage_boxes,
                                  .has_windows = given.has_windows(),
                                  .batch_rank = given.batches.rank,
                                  .common = in_whole_lines(given)};
            const bool has_longer_k = problem.common.k > given.k;
            map_operand(problem, left_side, has_longer_k, method.pairing == tile_pairing::side_by_side);
            map_operand(problem, right_side, has_longer_k, method.pairing == tile_pairing::stacked);
            map_output(problem);
            overlap_stores(problem, method);
            return problem;
          }};
}

}  // namespace gantry::detail
