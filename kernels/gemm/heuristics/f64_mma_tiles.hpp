// The tiles of the f64 MMA loop, which the kernel and the cost model share.
#pragma once

#include <algorithm>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/gemm/problem.hpp"

namespace gantry::detail {

struct f64_mma_tile {
  static constexpr int warps_down = 2, warps_across = 2, warps = warps_down * warps_across;
  static constexpr int step_bytes = 128;  ///< The bytes of each row in one stage.

  /// The sizes. The small one is for real numbers alone.
  static constexpr int small = 0, medium = 1, large = 2;

  int element_bytes;
  int rows, columns;
  int resident_blocks, stages = 3;

  /// A large tile gives each lane 128 registers of sums. Two such blocks are resident, and each fills the other's
  /// pauses.
  static constexpr f64_mma_tile of(int element_bytes, bool is_complex, int size) {
    if (is_complex)
      return size == large ? f64_mma_tile{element_bytes, 64, 64, 2} : f64_mma_tile{element_bytes, 32, 32, 4};
    if (size == small) return {element_bytes, 32, 32, 6};
    return size == large ? f64_mma_tile{element_bytes, 128, 64, 2, 4} : f64_mma_tile{element_bytes, 64, 64, 3};
  }

  static constexpr f64_mma_tile of(element_type type, int size) { return of(type.bits / 8, is_complex(type), size); }

  /// Plain multiply-adds have one size. Devices with 64 lanes have too little shared memory for the large one.
  static constexpr bool is_offered(int size, bool is_complex, bool uses_mma, int lanes) {
    return size == medium || (uses_mma && (size == small ? !is_complex : lanes == 32));
  }

  /// The elements of K in one stage.
  [[nodiscard]] constexpr int depth() const { return step_bytes / element_bytes; }

  /// The epilogue reuses the pipeline's memory for the sums. Their rows are padded to avoid bank conflicts.
  [[nodiscard]] constexpr int staged_stride() const { return columns + 32 / element_bytes; }

  [[nodiscard]] constexpr int shared_bytes() const {
    return std::max(stages * (rows + columns) * step_bytes, rows * staged_stride() * element_bytes);
  }
};

}  // namespace gantry::detail
