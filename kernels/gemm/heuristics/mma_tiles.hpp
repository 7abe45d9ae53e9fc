// The tiles of the MMA loops, which the kernels and the cost model share.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/gemm/heuristics/config.hpp"

namespace gantry::detail {

/// The bytes of each of the right operand's rows in one slab.
inline constexpr int slab_bytes = 64;

struct mma_tile {
  int rows, columns;
  int slabs;                                 ///< The slabs along K in one stage of the pipeline.
  int warps_down, warps_across, warps_deep;  ///< The warps along the depth share out those slabs.
  bool has_4_bits = false;

  [[nodiscard]] constexpr int warps() const { return warps_down * warps_across * warps_deep; }

  /// Beside 4-bit weights, 16-bit activations take four times the bytes.
  [[nodiscard]] constexpr int left_slabs() const { return has_4_bits ? 4 * slabs : slabs; }
  [[nodiscard]] constexpr int stage_bytes() const { return (rows * left_slabs() + columns * slabs) * slab_bytes; }

  /// The blocks on one multiprocessor. With two, a lane that has 64 sums would spill, and each reload would wait behind
  /// every copy in flight.
  [[nodiscard]] constexpr int resident_blocks() const {
    return rows * columns / (warps_down * warps_across) >= 64 * 32 ? 1 : 2;
  }

  /// The epilogue reuses the pipeline's memory for the sums.
  [[nodiscard]] constexpr int shared_bytes(int stages) const {
    return std::max(stages * stage_bytes(), warps_deep * rows * columns * 4);
  }

  /// The elements of K in one stage.
  [[nodiscard]] constexpr int depth(const gemm_description& shape) const {
    const element_type right = has_4_bits ? data_type::s4 : multiplied_type(shape, shape.right, main_loop::mma);
    return slabs * slab_bytes / 16 * right.per_pack();
  }

  /// The steps that one output takes.
  [[nodiscard]] constexpr std::int64_t steps(const gemm_description& shape) const {
    return divide_up(shape.depth(), depth(shape));
  }
};

// With 4-bit weights at 16x8192x8192 on an H100, 16 by 128 was 6% slower than 16 by 64, with 8 warps or with 16.
// Asking L2 for the weights of later steps before the loop cost up to 25%, and gained nothing after a small launch.
inline constexpr std::array mma_tiles{
    mma_tile{16, 64, 4, 1, 2, 4},       mma_tile{64, 64, 2, 2, 2, 2},        mma_tile{128, 128, 2, 2, 4, 1},
    mma_tile{16, 64, 4, 1, 2, 4, true}, mma_tile{64, 128, 2, 1, 4, 2, true},
};

}  // namespace gantry::detail
