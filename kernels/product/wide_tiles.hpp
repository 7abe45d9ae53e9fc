// The tiles of the wide loop, for the kernel and for the cost model.
#pragma once

#include <algorithm>

#include "kernels/core/arithmetic.hpp"
#include "kernels/product/product.hpp"

namespace gantry::detail {

struct wide_tile {
  static constexpr int warps_down = 2, warps_across = 2, warps = warps_down * warps_across, stages = 3;
  static constexpr int step_bytes = 128;  ///< Of each line, in a stage.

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

  /// Beside 64 lanes there are only 64 KiB of shared memory.
  static constexpr bool can_be_large(int lanes) { return lanes == 32; }

  /// Elements of k in a stage.
  [[nodiscard]] constexpr int depth() const { return step_bytes / element_bytes; }

  /// The sums leave through the ring's memory, in rows that are padded to spread them over the banks.
  [[nodiscard]] constexpr int staged_stride() const { return columns + 32 / element_bytes; }

  [[nodiscard]] constexpr int shared_bytes() const {
    return std::max(stages * (rows + columns) * step_bytes, rows * staged_stride() * element_bytes);
  }
};

}  // namespace gantry::detail
