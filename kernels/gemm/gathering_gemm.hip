// The GEMM for 16-bit operands that cannot be copied in packs, where they are too small or too lopsided to repay a
// repacking. Such a GEMM is over in a few steps, and a large kernel would spend those waiting for its own code.
//
// A step is 64 by 64 elements of each operand. They pass through registers, so that the next step's are under way while
// this one is multiplied.
#include "kernels/arch/common/matrix_cores.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/gemm/epilogues/shared_epilogue.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/schedulers/split_k.hpp"

namespace gantry::detail {
namespace gathering {

constexpr int side = gathering_side, threads = 256, held = side * side / threads;

/// Its rows lie along K. The padding puts a column's packs in different banks.
using square = pack[side][side / 8 + 1];

struct problem {
  split_k_scheduler scheduler;
  gemm_description common;
};

/// Neighbouring threads follow memory, and each takes `held` elements along the other axis.
class loader {
 public:
  __device__ loader(const gemm_description& common, const gemm_operand& operand, std::uint32_t batch,
                    std::int64_t first_row)
      : values_(operand.values),
        k_(common.k),
        follows_k_(std::abs(values_.column_stride) <= std::abs(values_.row_stride)),
        row_(follows_k_ ? slow() : fast()),
        depth_(follows_k_ ? fast() : slow()),
        rows_(static_cast<int>(min(operand.rows - first_row, std::int64_t{side})) - row_),
        first_(static_cast<const std::uint16_t*>(values_.data) + values_.first_of(common.batches, batch) +
               (first_row + row_) * values_.row_stride) {}

  /// Nothing waits for these until they are kept. Past the operand's edges they are zeros.
  [[nodiscard]] __device__ __forceinline__ code_run<held> load(int step, step_range steps) const {
    const std::int64_t depth = std::int64_t{step} * side + depth_;
    const auto depths = static_cast<int>(min(k_ - depth, std::int64_t{side}));
    if (min(rows_, depths) <= 0 || step >= steps.end) return {};
    const int count = follows_k_ ? rows_ : depths;
    const std::int64_t stride = follows_k_ ? values_.row_stride : values_.column_stride;
    const std::uint16_t* from = first_ + depth * values_.column_stride - stride;
    return run_of<std::uint32_t, held>([&](int i) { return load_code_if(i < count, from += stride); });
  }

  __device__ __forceinline__ void keep(const code_run<held>& codes, square& in) const {
    auto* const to = reinterpret_cast<std::uint16_t*>(in[row_]) + depth_;
    if (follows_k_) {
#pragma unroll
      for (int i = 0; i < held; ++i) to[i * sizeof(in[0]) / 2] = static_cast<std::uint16_t>(codes[i]);
      return;
    }
#pragma unroll
    for (int first = 0; first < held; first += 8) {
      const auto pairs =
          run_of<std::uint32_t, 4>([&](int w) { return codes[first + 2 * w] | codes[first + 2 * w + 1] << 16; });
      store_pack_for_reuse(to + first, std::bit_cast<pack>(pairs));
    }
  }

 private:
  __device__ static int fast() { return static_cast<int>(threadIdx.x % side); }
  __device__ static int slow() { return static_cast<int>(threadIdx.x / side) * held; }

  const matrix_view& values_;
  std::int64_t k_;
  bool follows_k_;
  int row_, depth_;  ///< Where this thread's first element lies in the square.
  int rows_;         ///< The tile's rows from that one on.
  const std::uint16_t* first_;
};

template <class Core, data_type Type>
__global__ void __launch_bounds__(threads, 3) gemm(const GANTRY_GRID_CONSTANT problem parameter) {
  constexpr int across = side * side / 256 / (threads / Core::lanes);  // A warp has 16 rows, and this many 16 columns.
  const auto& [scheduler, common] = in_place(&parameter);
  if (!scheduler.has_tile()) return;
  const tile_origin tile = scheduler.tile();
  const step_range steps = scheduler.steps(common, tile);
  const loader left(common, common.left, tile.batch, tile.row), right(common, common.right, tile.batch, tile.column);
  const auto warp = static_cast<int>(threadIdx.x / Core::lanes);
  const int first_row = warp % 4 * 16, first_column = warp / 4 * across * 16;
  auto* const squares = shared_memory<square>();
  wait_and_allow_next_launch();

  typename Core::template sums<float> sums[across] = {};
#pragma unroll 1
  for (int step = steps.first; step <= steps.end; ++step) {
    const code_run<held> of_left = left.load(step, steps), of_right = right.load(step, steps);
#pragma unroll 1
    for (int chunk = 0; chunk < side / 8 && step > steps.first; chunk += 4) {
      const auto rows =
          Core::template load_along_k<true>([&](int row, int i) { return &squares[0][first_row + row][chunk + i]; });
#pragma unroll
      for (int j = 0; j < across; ++j) {
        const auto pack_at = [&](int row, int i) { return &squares[1][first_column + 16 * j + row][chunk + i]; };
        Core::template multiply_add<Type, Type>(sums[j], rows, Core::template load_along_k<false>(pack_at));
      }
    }
    block_sync();
    if (step == steps.end) break;
    left.keep(of_left, squares[0]);
    right.keep(of_right, squares[1]);
    block_sync();
  }

  auto& output = *shared_memory<shared_epilogue<float, side, side>>();
  static_assert(sizeof output <= 2 * sizeof(square));
#pragma unroll
  for (int j = 0; j < across; ++j) output.template store_square<Core>(0, first_row, first_column + 16 * j, sums[j]);
  output.finish(common, tile);
}

}  // namespace gathering

bound_launch<gemm_description> plan_gathering_gemm(const gemm_description& shape, const gemm_config& config) {
  const auto kernel = with_matrix_cores(arch_of(capabilities()), [&]<class Core>(Core, auto /*f64_core*/) {
    return shape.left.values.type == data_type::f16 ? gathering::gemm<Core, data_type::f16>
                                                    : gathering::gemm<Core, data_type::bf16>;
  });
  const split_k_scheduler scheduler(shape, gathering_side, gathering_side, gathering_side);
  return {
      scheduler.grid_of(config.splits).with(block(gathering::threads), dynamic_shared(2 * sizeof(gathering::square))),
      kernel, [=](const gemm_description& common) { return gathering::problem{scheduler, common}; }};
}

}  // namespace gantry::detail
