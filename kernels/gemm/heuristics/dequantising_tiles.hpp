// The tiles of the dequantising wgmma loop, which the kernel and the cost model share.
#pragma once

#include <array>

#include "kernels/gemm/description.hpp"

namespace gantry::detail {

struct dequantising_tile {
  static constexpr int depth = 128;  ///< The elements of K in one step.

  int rows, columns;  ///< A warpgroup takes 64 columns.

  [[nodiscard]] constexpr int threads() const { return 2 * columns; }

  /// Narrow tiles are bound by decoding, and need the warps of a second block to hide its latencies.
  [[nodiscard]] constexpr int resident_blocks() const { return rows < 128 ? 2 : 1; }

  /// A span is the part of a step whose weights share a scale. This is 0 where blocks do not cut all steps alike.
  static constexpr int spans_in_step(const gemm_description& shape) {
    const operand_quantization& factors = shape.quantization.right;
    const bool has_one_block = factors.scales.column_stride == 0 && factors.zero_points.column_stride == 0;
    if (has_one_block || factors.block_size % depth == 0) return 1;
    return depth % factors.block_size == 0 ? static_cast<int>(depth / factors.block_size) : 0;
  }
};

inline constexpr std::array dequantising_tiles{dequantising_tile{16, 128}, dequantising_tile{64, 128},
                                               dequantising_tile{128, 128}, dequantising_tile{256, 128}};

}  // namespace gantry::detail
