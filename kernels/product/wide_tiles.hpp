// The tiles of the wide loop, for the kernel and for the cost model.
#pragma once

#include <algorithm>

#include "kernels/core/arithmetic.hpp"
#include "kernels/product/product.hpp"

namespace gantry::detail {

struct wide_tile {
  static constexpr int warps_down = 2, warps_across = 2, stages = 3;

  int element_bytes;
  int rows, columns;
  int resident_blocks;

  /// A large one gives a lane 128 registers of sums. Two blocks of it are resident, and each fills the other's pauses.
  static constexpr wide_tile of(int element_bytes, bool is_complex, bool is_large) {
    if (is_complex) return is_large ? wide_tile{element_bytes, 64, 64, 2} : wide_tile{element_bytes, 32, 32, 4};
    return is_large ? wide_tile{element_bytes, 128, 64, 2} : wide_tile{element_bytes, 64, 64, 3};
  }

  static constexpr wide_tile of(element_type type, bool is_large) {
    return of(type.bits / 8, is_complex(type), is_large);
  }

  /// Elements of k in a stage.
  [[nodiscard]] constexpr int depth() const { return 128 / element_bytes; }

  // In shared memory an operand lies as it does in global memory. These paddings spread a slab over the banks.

  [[nodiscard]] constexpr int stride_along_k() const { return depth() + 4; }
  [[nodiscard]] constexpr int stride_across_k(int lines) const { return lines + 32 / element_bytes; }

  [[nodiscard]] constexpr int stage_elements(int lines) const {
    return std::max(lines * stride_along_k(), depth() * stride_across_k(lines));
  }

  /// The sums leave through the ring's memory.
  [[nodiscard]] constexpr int shared_bytes() const {
    return element_bytes *
           std::max(stages * (stage_elements(rows) + stage_elements(columns)), rows * stride_across_k(columns));
  }
};

}  // namespace gantry::detail
