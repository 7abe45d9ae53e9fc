#include "kernels/product/mma_loop.hpp"

#include "kernels/product/main_loops.hpp"

namespace gantry::detail {
namespace {

using mma_kernel = void (*)(mma_problem);

template <class Core, int Index = 0>
mma_kernel kernel_for(int tile_index, bool sums_integers) {
  if constexpr (Index + 1 < mma_tiles.size()) {
    if (tile_index != Index) return kernel_for<Core, Index + 1>(tile_index, sums_integers);
  }
  if constexpr (!mma_tiles[Index].has_4_bits) {
    if (sums_integers) return mma_product<Core, Index, integer_sum>;
  }
  return mma_product<Core, Index, float>;
}

staging staging_of(const product& problem, const product_operand& operand, main_loop loop) {
  const arrangement source = is_copied_whole(problem, operand, loop) ? arrangement_of(operand) : arrangement::scattered;
  const matrix_view& values = operand.values;
  const int step_depth = mma_step_depth(problem, loop);
  if (source == arrangement::scattered) return {source, multiplied_type(problem, operand, loop)};
  const std::int64_t run_stride = source == arrangement::along_k ? values.row_stride : values.column_stride;
  return {source, values.type, bytes_of(values.type, run_stride), bytes_of(values.type, std::min<std::int64_t>(step_depth, problem.k) * values.column_stride),
          static_cast<int>(problem.k / step_depth)};
}

}  // namespace

bool has_mma_loop(const device_capabilities& device, data_type inputs) {
  bool has = false;
  with_matrix_core(device, [&](auto core) { has = inputs != data_type::f32 || core.has_tf32; });
  return has;
}

bound_launch<product> plan_mma_loop(const product& shape, const product_method& method) {
  const int tile_index = mma_tile_index(method.tile_rows, method.tile_columns, method.loop == main_loop::mma_4_bit);
  mma_kernel kernel = nullptr;
  with_matrix_core(capabilities(), [&](auto core) { kernel = kernel_for<decltype(core)>(tile_index, shape.sums_integers()); });

  const tile_order tiles(shape, method.tile_rows, method.tile_columns);
  const config options = clusters_along_yz(tiles.count(), method.splits)
                             .with(block(mma_warps * capabilities().warp_size))
                             .with(dynamic_shared(mma_tiles.at(tile_index).shared_bytes(method.stages)));
  const auto steps = static_cast<int>(mma_steps(shape, method.loop));
  const std::int64_t block_size = shape.right.block_size;
  return {options, kernel, [=](const product& problem) {
            return mma_problem{.common = problem,
                               .tiles = tiles,
                               .left = staging_of(problem, problem.left, method.loop),
                               .right = staging_of(problem, problem.right, method.loop),
                               .steps = steps,
                               .stages = method.stages,
                               .block_reciprocal = static_cast<std::uint64_t>(divide_up(std::int64_t{1} << 32, block_size / 32)),
                               .last_block = static_cast<int>((problem.k - 1) / block_size)};
          }};
}

}  // namespace gantry::detail
