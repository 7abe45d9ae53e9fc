#pragma once

#include "kernels/arch/sm80/cp_async.hpp"
#include "kernels/gemm/wgmma_problem.hpp"

namespace gantry::detail::sm90 {

/// A lane's f32 scales of 8-bit floats, for one step: those of its two rows, and one for each 64 columns of the tile.
template <int Columns>
struct step_scales {
  std::array<float, 2> of_rows;
  std::array<float, Columns / 64> of_columns;

  /// Returns the scale of that value of an accumulator.
  __device__ float operator[](int value) const { return of_rows[value / 2 % 2] * of_columns[value / 32]; }
};

/// A warp's scales pass through the ring's last box, some steps ahead of their use. The sums leave no registers to hold
/// them that long.
class block_scale_loader {
 public:
  /// The tile's row is the warp's first. Unless `first_k` is 0, the tile has no K, and its scales are zeros.
  __device__ block_scale_loader(const wgmma_problem& problem, wgmma_storage& shared, int warp, const block_tile& tile,
                                int first_k)
      : steps_(problem.k_steps),
        slots_(reinterpret_cast<float*>(&shared.ring[ring_boxes - 1]) + warp * slots * 32),
        exists_(first_k == 0) {
    const bool has_row = lane() < warp_rows;
    const matrix_view& own = has_row ? problem.common.block_scales.left : problem.common.block_scales.right;
    const int row = has_row ? min(tile.row + lane(), problem.left().rows - 1)
                            : min(tile.column + lane() % 4 * 64, problem.right().rows - 1) / gemm_block_scales::size;
    from_ =
        static_cast<const float*>(own.data) + own.offset_of(problem.common.batches, tile.batch) + row * own.row_stride;
    stride_ = own.column_stride;
    __syncwarp();
#pragma unroll 1
    for (int step = 0; step < ahead; ++step) start(step);
  }

  template <int Columns>
  __device__ __forceinline__ step_scales<Columns> at(int step) {
    start(step + ahead);
    cp_async_wait(ahead);
    __syncwarp();
    const float* const slot = slot_of(step);
    const auto of_columns = std::bit_cast<std::array<float, 4>>(load_pack(slot + warp_rows));
    return {{slot[lane() / 4], slot[lane() / 4 + 8]},
            run_of<float, Columns / 64>([&](int i) { return of_columns[i]; })};
  }

 private:
  static constexpr int slots = 8, ahead = slots - 2;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % 32); }
  [[nodiscard]] __device__ float* slot_of(int step) const { return slots_ + (step & (slots - 1)) * 32; }

  __device__ __forceinline__ void start(int step) {
    if (step < steps_) start_element_copy(slot_of(step) + lane(), from_, exists_);
    from_ += stride_;
    cp_async_commit();
  }

  int steps_;
  float* slots_;
  const float* from_;
  std::int64_t stride_;
  bool exists_;
};

/// This stands in its place in the other GEMMs.
struct no_block_scales {
  __device__ explicit no_block_scales(const auto&... /*unused*/) {}

  template <int Columns>
  __device__ static auto at(int /*step*/) {
    struct ones {
      __device__ float operator[](int /*value*/) const { return 1; }
    };
    return ones();
  }
};

}  // namespace gantry::detail::sm90
