// The tiles of the mma loops, for the kernels and for the cost model.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/core/arithmetic.hpp"
#include "kernels/product/method.hpp"

namespace gantry::detail {

inline constexpr int mma_warps = 8;

/// A stage of the ring holds this much of each of the right operand's lines, and the same k of the left one's.
inline constexpr int stage_line_bytes = 128;

struct mma_tile {
  int rows, columns;
  int warps_down, warps_across;  ///< Where these make only 4 warps, two such teams share the k of each stage.
  bool has_4_bits = false;

  [[nodiscard]] constexpr int warps_deep() const { return mma_warps / (warps_down * warps_across); }
  [[nodiscard]] constexpr int left_planes() const { return has_4_bits ? 4 : 1; }
  [[nodiscard]] constexpr int stage_bytes() const { return (rows * left_planes() + columns) * stage_line_bytes; }

  /// On one multiprocessor, as far as registers go.
  [[nodiscard]] constexpr int resident_blocks() const { return has_4_bits && rows > 16 ? 1 : 2; }

  /// The sums leave through the ring's memory.
  [[nodiscard]] constexpr int shared_bytes(int stages) const {
    return std::max(stages * stage_bytes(), warps_deep() * rows * columns * 4);
  }
};

inline constexpr std::array mma_tiles{
    mma_tile{16, 128, 1, 4},       mma_tile{64, 64, 2, 2},       mma_tile{128, 128, 2, 4},
    mma_tile{16, 128, 1, 4, true}, mma_tile{64, 128, 1, 4, true},
};

/// Elements of k in a stage.
constexpr int mma_step_depth(const product& shape, main_loop loop) {
  return stage_line_bytes * 8 / bits_of(multiplied_type(shape, shape.right, loop));
}

constexpr std::int64_t mma_steps(const product& shape, main_loop loop) { return divide_up(shape.k, mma_step_depth(shape, loop)); }

constexpr int mma_tile_index(int rows, int columns, bool has_4_bits) {
  const auto matches = [&](mma_tile tile) { return tile.rows == rows && tile.columns == columns && tile.has_4_bits == has_4_bits; };
  return static_cast<int>(std::ranges::find_if(mma_tiles, matches) - mma_tiles.begin());
}

}  // namespace gantry::detail
