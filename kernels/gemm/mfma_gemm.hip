// The GEMM, and the implicit GEMM of a convolution, on CDNA's own main loop.
#include "kernels/arch/cdna/chiplets.hpp"
#include "kernels/gemm/epilogues/shared_epilogue.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/loaders/buffer_loader.hpp"
#include "kernels/gemm/main_loops/mfma_loop.hpp"

namespace gantry::detail {
namespace cdna {

struct mfma_problem {
  split_k_scheduler scheduler;
  int chiplets;
  gemm_description common;
};

/// Calls `use` with the mma_inputs that the operands have.
template <class Sum, bool HasWindows, class Use>
__device__ __forceinline__ void with_mfma_inputs(data_type left, data_type right, Use use) {
  using enum data_type;
  constexpr data_type e4m3 = mfma_core::e4m3, e5m2 = mfma_core::e5m2;
  if constexpr (std::is_same_v<Sum, integer_sum>) {
    use(mma_inputs<s8, s8>());
  } else {
    if constexpr (!HasWindows) {
      if (left == e4m3) return right == e4m3 ? use(mma_inputs<e4m3, e4m3>()) : use(mma_inputs<e4m3, e5m2>());
      if (left == e5m2) return right == e4m3 ? use(mma_inputs<e5m2, e4m3>()) : use(mma_inputs<e5m2, e5m2>());
    }
    left == bf16 ? use(mma_inputs<bf16, bf16>()) : use(mma_inputs<f16, f16>());
  }
}

/// On AMD, the second bound counts the waves on a SIMD.
template <int Size, class Sum, bool HasWindows = false>
__global__ void __launch_bounds__(threads, Size == large_tile ? 2 : 4) mfma_gemm(const mfma_problem given) {
  const mfma_problem& problem = in_place(&given);
  const gemm_description& common = problem.common;
  const split_k_scheduler& scheduler = problem.scheduler;
  using loop = mfma_loop<Size, Sum>;
  using left_source = std::conditional_t<HasWindows, window_source<Size>, strided_source<Size>>;

  if (!scheduler.has_tile()) return;
  const tile_origin tile = scheduler.tile(tile_of_block(index_along_yz(), scheduler.tile_count(), problem.chiplets));
  const left_source left(common, common.left, tile.batch, tile.row);
  const strided_source<Size> right(common, common.right, tile.batch, tile.column);
  const step_range steps = scheduler.steps(common, tile);

  loop sums;
  with_mfma_inputs<Sum, HasWindows>(common.left.values.type, common.right.values.type,
                                    [&](auto inputs) GANTRY_INLINE_LAMBDA { sums.run(inputs, left, right, steps); });

  auto& output = *shared_memory<shared_epilogue<Sum, loop::band_rows, Size>>();
#pragma unroll 1
  for (int row = 0; row < Size && tile.row + row < common.m(); row += loop::band_rows) {
    sums.deposit(output, row);
    output.finish(common, {tile.batch, tile.row + row, tile.column});
  }
}

template <int Size>
auto kernel_for(const gemm_description& shape) {
  if (shape.has_windows()) return mfma_gemm<Size, float, true>;
  return shape.sums_integers() ? mfma_gemm<Size, integer_sum> : mfma_gemm<Size, float>;
}

}  // namespace cdna

bound_launch<gemm_description> plan_mfma_gemm(const gemm_description& shape, const gemm_config& config) {
  using namespace cdna;
  const int size = config.tile_rows, chiplets = capabilities().chiplets;
  const split_k_scheduler scheduler(shape, size, size, step_depth(shape));
  return {scheduler.grid_of(1).with(block(threads), dynamic_shared(config.stages * 2 * size * row_bytes)),
          size == large_tile ? kernel_for<large_tile>(shape) : kernel_for<small_tile>(shape),
          [=](const gemm_description& common) { return mfma_problem{scheduler, chiplets, common}; }};
}

}  // namespace gantry::detail
