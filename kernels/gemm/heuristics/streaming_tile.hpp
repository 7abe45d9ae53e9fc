// The tile of the streaming loop, which the kernel and the cost model share.
#pragma once

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/gemm/description.hpp"

namespace gantry::detail {

struct streaming_tile {
  static constexpr int rows = 16, columns = 64, threads = 256;
  static constexpr int line_packs = 8;  ///< In each step, a warp takes one cache line from each row of weights.

  /// Devices with 64 lanes have less shared memory.
  static constexpr int stages(int lanes) { return lanes == 32 ? 5 : 3; }

  /// Each warp has its stages, with 16 lines and their scales in each, and the activations for one line.
  static constexpr int shared_bytes(int lanes) { return threads / lanes * (stages(lanes) * 17 * 128 + rows * 512); }

  /// The elements of K in one step.
  static constexpr int depth(const gemm_description& shape, int lanes) {
    return threads / lanes * line_packs * shape.right.values.type.per_pack();
  }

  static constexpr bool is_mx(const gemm_description& shape) {
    return shape.quantization.right.scales.type == data_type::e8m0;
  }

  /// It takes s4 with a scale of the activations' type for each 128, and MXFP4 beside bf16. A line's scales must be
  /// whole, aligned words.
  static bool suits(const gemm_description& shape) {
    const element_type type = shape.left.values.type, weights = shape.right.values.type;
    // Offsets within a tile are ints.
    const std::int64_t longest =
        std::max({shape.k, shape.right.values.row_stride, std::abs(shape.quantization.right.scales.row_stride)});
    if (shape.m() > rows || longest >= 1 << 24) return false;
    const auto& [scales, zero_points, block_size, row_sums] = shape.quantization.right;
    const bool has_its_types = weights == data_type::s4 ? scales.type == type && block_size == 128
                                                        : weights == data_type::f4_e2m1 && is_mx(shape) &&
                                                              type == data_type::bf16 && block_size == 32;
    if (!has_its_types || zero_points.exists() || shape.k % 256 != 0 || scales.column_stride != 1) return false;
    std::int64_t steps = scales.row_stride;
    for (const std::int64_t stride : scales.batch_strides) steps |= stride;
    return (reinterpret_cast<std::uintptr_t>(scales.data) | bytes_of(scales.type, steps)) % 4 == 0;
  }
};

}  // namespace gantry::detail
