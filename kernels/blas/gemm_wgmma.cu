#include "kernels/blas/gemm_wgmma.hpp"

#include <gantry/launch/occupancy.hpp>

#include "kernels/blas/gemm_launch.hpp"
#include "kernels/core/arithmetic.hpp"

namespace gantry::detail {
namespace {

using namespace hopper;

template <class T>
auto kernel_for(const gemm_problem& shape) {
  if (shape.b.is_k_contiguous) return shape.a.is_k_contiguous ? gemm_wgmma<T, true, true> : gemm_wgmma<T, true, false>;
  return shape.a.is_k_contiguous ? gemm_wgmma<T, false, true> : gemm_wgmma<T, false, false>;
}

CUtensorMap map_of(const gemm_operand& operand, std::int64_t k) {
  return operand.is_k_contiguous ? make_tensor_map(operand.data, k, operand.extent, operand.stride, box_extent)
                                 : make_tensor_map(operand.data, operand.extent, k, operand.stride, box_extent);
}

}  // namespace

std::optional<gemm_launch> plan_wgmma_gemm(const gemm_problem& shape) {
  const std::int64_t tiles_down = divide_up(shape.b.extent, tile_rows * cluster_blocks);
  const std::int64_t tiles_across = divide_up(shape.a.extent, tile_columns);
  // TMA's coordinates are 32 bits, and its strides 40.
  const bool fits = std::max({shape.a.extent, shape.b.extent, shape.k, tiles_down * tiles_across}) <= 1 << 30 &&
                    std::max({shape.a.stride, shape.b.stride, shape.ldc}) < std::int64_t{1} << 39;
  if (capabilities().architecture != "sm_90" || bits_of(shape.type) != 16 || !fits) return std::nullopt;

  const auto kernel = shape.type == data_type::bf16 ? kernel_for<bf16>(shape) : kernel_for<f16>(shape);
  const config options(block(block_threads), cluster(cluster_blocks), dynamic_shared(sizeof(wgmma_storage)));
  const std::int64_t resident = max_cooperative_grid(options, kernel) / cluster_blocks;
  if (resident == 0) return std::nullopt;

  const tile_schedule schedule(static_cast<int>(tiles_down), static_cast<int>(tiles_across),
                               static_cast<int>(resident));
  const std::int64_t whole_columns = std::max<std::int64_t>(shape.a.extent / 8 * 8, 8);  // A map cannot be empty.
  return gemm_launch(options.with(grid(cluster_blocks, schedule.clusters())), kernel, [=](const gemm_problem& problem) {
    return wgmma_problem{.left = map_of(problem.b, problem.k),
                         .right = map_of(problem.a, problem.k),
                         .output = make_tensor_map(problem.c, whole_columns, problem.b.extent, problem.ldc, warp_rows),
                         .output_data = problem.c,
                         .output_stride = problem.ldc,
                         .rows = static_cast<int>(problem.b.extent),
                         .columns = static_cast<int>(problem.a.extent),
                         .k_steps = static_cast<int>(divide_up(problem.k, box_extent)),
                         .schedule = schedule,
                         .alpha = problem.alpha,
                         .beta = problem.beta};
  });
}

}  // namespace gantry::detail
