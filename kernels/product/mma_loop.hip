#include "kernels/product/mma_loop.hpp"

#include "kernels/product/main_loops.hpp"
#include "kernels/product/parts.hpp"

namespace gantry::detail {
namespace {

using mma_kernel = void (*)(mma_problem);

template <class Core, int Index = 0>
mma_kernel kernel_for(int tile_index, const product& shape) {
  if constexpr (Index + 1 < mma_tiles.size()) {
    if (tile_index != Index) return kernel_for<Core, Index + 1>(tile_index, shape);
  }
  if constexpr (mma_tiles[Index].has_4_bits) {
    if (may_lose_scales(shape)) return mma_product<Core, Index, float, true>;
  } else {
    if (shape.sums_integers()) return mma_product<Core, Index, integer_sum>;
  }
  return mma_product<Core, Index, float>;
}

staging staging_of(const product& problem, const product_operand& operand, const product_method& method) {
  const matrix_view& values = operand.values;
  if (!is_copied_whole(problem, operand, method.loop))
    return {arrangement::scattered, multiplied_type(problem, operand, method.loop)};
  const arrangement source = arrangement_of(operand);
  const std::int64_t depth = mma_tiles.at(method.mma_tile).depth(problem);
  return {source, values.type,
          bytes_of(values.type, source == arrangement::along_k ? values.row_stride : values.column_stride),
          bytes_of(values.type, std::min(depth, problem.k) * values.column_stride),
          operand.is_windowed ? 0 : static_cast<int>(problem.k / depth)};
}

}  // namespace

bool has_mma_loop(const device_capabilities& device, data_type inputs) {
  bool has = false;
  with_matrix_core(device, [&](auto core) { has = inputs != data_type::f32 || core.has_tf32; });
  return has && planning_scope::allows_matrix_cores();
}

bound_launch<product> plan_mma_loop(const product& shape, const product_method& method) {
  const mma_tile& tile = mma_tiles.at(method.mma_tile);
  mma_kernel kernel = nullptr;
  with_matrix_core(capabilities(), [&](auto core) { kernel = kernel_for<decltype(core)>(method.mma_tile, shape); });

  const tile_order tiles(shape, tile.rows, tile.columns);
  const config options = clusters_along_yz(tiles.count(), method.splits)
                             .with(block(tile.warps() * capabilities().warp_size))
                             .with(dynamic_shared(tile.shared_bytes(method.stages)));
  const std::int64_t block_size = std::min(shape.right.block_size, round_up(shape.k, 32));
  const mma_problem planned{.tiles = tiles,
                            .steps = static_cast<int>(divide_up(shape.k, tile.depth(shape))),
                            .part_steps = static_cast<int>(tile.steps(shape)),
                            .stages = method.stages,
                            .chunks_per_block = divisor(block_size / 32),
                            .last_block = static_cast<int>((shape.k - 1) / block_size)};
  return {options, kernel, [=](const product& common) {
            mma_problem problem = planned;
            problem.left = staging_of(common, common.left, method);
            problem.right = staging_of(common, common.right, method);
            problem.common = common;
            return problem;
          }};
}

}  // namespace gantry::detail
