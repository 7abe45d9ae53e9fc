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

auto kernel_for(data_type left, data_type right) {
  if (is_integer(left)) return kernel_among<data_type::s8, data_type::u8>(left, right);
  if (is_ocp_f8(left)) return kernel_among<data_type::f8_e4m3, data_type::f8_e5m2>(left, right);
  if (left == data_type::f32) return wgmma_product<data_type::f32, data_type::f32>;
  return left == data_type::f16 ? wgmma_product<data_type::f16, data_type::f16> : wgmma_product<data_type::bf16, data_type::bf16>;
}

mapped_matrix mapped(const batch_shape& batches, const matrix_view& view, std::int64_t rows, std::int64_t columns,
                     bool is_along_rows, int lines_per_box) {
  const batch_axis batch(batches, view);
  const map_axis lines = is_along_rows ? map_axis{rows, view.row_stride} : map_axis{columns, view.column_stride};
  return {make_tensor_map(view.data, view.type.bits / 8, is_along_rows ? columns : rows, lines, {batch.extent, batch.stride}, lines_per_box),
          batch.coordinates, is_along_rows};
}

mapped_matrix mapped(const product& problem, const product_operand& operand) {
  return mapped(problem.batches, operand.values, operand.lines, problem.k, arrangement_of(operand) == arrangement::along_k, box_lines);
}

}  // namespace

bool has_wgmma_loop(const device_capabilities& device) {
  return device.architecture == "sm_90" && device.max_cluster_size >= cluster_blocks;
}

bound_launch<product> plan_wgmma_loop(const product& shape, const product_method& method) {
  const auto kernel = kernel_for(shape.left.values.type, shape.right.values.type);
  const config options(block(block_threads), cluster(cluster_blocks), dynamic_shared(sizeof(wgmma_storage)));
  const auto resident = static_cast<int>(std::max<std::int64_t>(max_cooperative_grid(options, kernel) / cluster_blocks, 1));
  const tile_schedule schedule(shape, method.tile_columns, method.pairs_side_by_side, resident);
  const int stage_boxes = consumers + method.tile_columns / box_lines;

  return {options.with(grid(cluster_blocks, schedule.clusters())), kernel, [=](const product& problem) {
            const int per_pack = 128 / problem.output.type.bits;
            const int columns = is_stored_by_tma(problem) ? static_cast<int>(problem.right.lines) / per_pack * per_pack : 0;
            return wgmma_problem{
                .left = mapped(problem, problem.left),
                .right = mapped(problem, problem.right),
                .output = columns > 0 ? mapped(problem.batches, problem.output, problem.left.lines, columns, true, warp_rows) : mapped_matrix{},
                .mapped_columns = columns,
                .common = problem,
                .schedule = schedule,
                .k_steps = static_cast<int>(divide_up(bytes_of(problem.left.values.type, problem.k), line_bytes)),
                .stages = ring_boxes / stage_boxes,
                .stage_boxes = stage_boxes};
          }};
}

}  // namespace gantry::detail
