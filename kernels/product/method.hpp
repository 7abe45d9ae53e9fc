// The ways to compute a product.
#pragma once

#include <gantry/launch/device.hpp>

#include <ostream>
#include <vector>

#include "kernels/product/product.hpp"

namespace gantry::detail {

enum class main_loop {
  general_fma,  ///< Any operand, on any device.
  packed_fma,
  mma,        ///< mma.sync or MFMA.
  mma_4_bit,  ///< The same, dequantising its right operand in registers.
  wgmma,
  wide_mma,  ///< BLAS's four types, on the f64 matrix instructions.
  wide_fma,  ///< The same loop, on any device.
};

/// How the tiles of a cluster of wgmma's blocks lie.
enum class tile_pairing {
  stacked,       ///< Two, which share the right operand.
  side_by_side,  ///< Two, which share the left one.
  apart,         ///< Two, which may be of different batches.
  along_k,       ///< One, of which each block sums a part.
};

/// Elements of k in a step of the FMA loops.
inline constexpr int fma_depth = 16;

struct product_method {
  main_loop loop = main_loop::general_fma;
  int tile_rows = 0, tile_columns = 0;  ///< Of one block.
  int splits = 1;                       ///< Blocks of a cluster that each take a part of k.
  int mma_tile = 0, stages = 0;         ///< For the mma loops: an index into mma_tiles, and the length of the ring.
  bool has_large_tile = false;          ///< For the wide loops.
  tile_pairing pairing = tile_pairing::stacked;

  bool transposes = false;                           ///< Swaps left with right, and so rows with columns.
  bool repacks_left = false, repacks_right = false;  ///< Into the workspace first. They name the sides after the swap.

  double clocks = 0;  ///< The model's estimate.
};

std::ostream& operator<<(std::ostream& out, const product_method& method);

/// Every one that the device can run within that workspace, cheapest first. Empty only for a shape with too many tiles.
std::vector<product_method> methods_for(const device_capabilities& device, const product& shape,
                                        std::int64_t workspace_limit);

/// The first of them, unless a planning_scope wishes for another.
product_method chosen_of(const std::vector<product_method>& methods);

/// The type in which a loop multiplies an operand. It holds the operand's values exactly.
constexpr data_type multiplied_type(const product& shape, const product_operand& operand, main_loop loop) {
  const data_type own = operand.values.type;
  if (operand.is_packed() && loop != main_loop::mma_4_bit) return shape.left.values.type;
  return is_fnuz_f8(own) || (is_ocp_f8(own) && loop != main_loop::wgmma) ? data_type::f16 : own;
}

/// Whether a loop on matrix cores can copy an operand to shared memory as it is.
inline bool is_copied_whole(const product& shape, const product_operand& operand, main_loop loop) {
  if (multiplied_type(shape, operand, loop) != operand.values.type) return false;
  const arrangement found = arrangement_of(operand);
  const bool can_transpose = operand.values.type.bits == 16 && loop != main_loop::mma_4_bit;
  return found == arrangement::along_k || (found == arrangement::across_k && can_transpose);
}

}  // namespace gantry::detail
