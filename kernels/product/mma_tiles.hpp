// The tiles of the mma loops, for the kernels and for the cost model.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/core/arithmetic.hpp"
#include "kernels/product/method.hpp"

namespace gantry::detail {

/// Of each line of the right operand.
inline constexpr int slab_bytes = 64;

struct mma_tile {
  int rows, columns;
  int slabs;                                 ///< Along k, in a stage of the ring.
  int warps_down, warps_across, warps_deep;  ///< The last share out those slabs.
  bool has_4_bits = false;

  [[nodiscard]] constexpr int warps() const { return warps_down * warps_across * warps_deep; }

  /// Beside 4-bit weights, 16-bit activations take four times the bytes.
  [[nodiscard]] constexpr int left_slabs() const { return has_4_bits ? 4 * slabs : slabs; }
  [[nodiscard]] constexpr int stage_bytes() const { return (rows * left_slabs() + columns * slabs) * slab_bytes; }

  /// On one multiprocessor. Two would make a lane with 64 sums spill, and a reload waits behind every copy under way.
  [[nodiscard]] constexpr int resident_blocks() const {
    return rows * columns / (warps_down * warps_across) >= 64 * 32 ? 1 : 2;
  }

  /// The sums leave through the ring's memory.
  [[nodiscard]] constexpr int shared_bytes(int stages) const {
    return std::max(stages * stage_bytes(), warps_deep * rows * columns * 4);
  }

  /// Elements of k in a stage.
  [[nodiscard]] constexpr int depth(const product& shape) const {
    return slabs * slab_bytes * 8 / (has_4_bits ? 4 : bits_of(multiplied_type(shape, shape.right, main_loop::mma)));
  }

  /// For one output.
  [[nodiscard]] constexpr std::int64_t steps(const product& shape) const {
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
