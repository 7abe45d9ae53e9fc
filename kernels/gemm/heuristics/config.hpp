// A kernel config is one way to compute a GEMM: a main loop, a tile, a split of K, and what to repack first.
#pragma once

#include <gantry/launch/device.hpp>

#include <ostream>
#include <vector>

#include "kernels/gemm/description.hpp"

namespace gantry::detail {

enum class main_loop {
  general_fma,  ///< It takes any operand, on any device.
  vectorized_fma,
  mma,        ///< It runs on mma.sync or MFMA.
  mma_4_bit,  ///< It is the MMA loop, and dequantises its right operand in registers.
  streaming,  ///< It does the same for up to 16 rows, and each warp has a pipeline of its own.
  gathering,  ///< It loads 16-bit operands element by element, in little code.
  shallow,    ///< It takes a very short K on plain multiply-adds.
  wgmma,
  wgmma_dequantising,  ///< It dequantises its right operand in registers, where wgmma reads it.
  f64_mma,             ///< It takes BLAS's four types, on the f64 matrix instructions.
  f64_fma,             ///< It is the f64 MMA loop on plain multiply-adds, for any device.
  mfma,                ///< It is CDNA's own loop, for large tiles.
  mfma_f8,             ///< It is the same loop, on the 8-bit floats that the card has.
};

constexpr bool is_mfma(main_loop loop) { return loop == main_loop::mfma || loop == main_loop::mfma_f8; }

constexpr bool dequantises(main_loop loop) {
  return loop == main_loop::mma_4_bit || loop == main_loop::streaming || loop == main_loop::wgmma_dequantising;
}

/// How the tiles of one cluster lie in the wgmma kernel.
enum class tile_pairing {
  stacked,       ///< Two tiles share the right operand.
  side_by_side,  ///< Two tiles share the left operand.
  apart,         ///< Two tiles share nothing, and may belong to different batches.
  along_k,       ///< There is one tile, and each block sums a part of K.
};

/// The elements of K in one step of the FMA loops.
inline constexpr int fma_depth = 16;

struct gathering_tile {
  static constexpr int side = 32;  ///< Its rows, its columns and its step.
  static constexpr int most_warps = 8;
};

struct shallow_tile {
  static constexpr int rows = 128, columns = 64, most_depth = 32;
};

struct gemm_config {
  main_loop loop = main_loop::general_fma;
  int tile_rows = 0, tile_columns = 0;  ///< The tile of one block.
  int splits = 1;                       ///< The blocks of a cluster that each take a part of K.
  int mma_tile = 0, stages = 0;         ///< `mma_tile` indexes the loop's tiles or, for the f64 loops, is a size.
  int warps = 1;                        ///< In the gathering loop, the warps of a block that each take a part of K.
  tile_pairing pairing = tile_pairing::stacked;

  bool transposes = false;  ///< Swaps left with right, and so rows with columns.
  /// These copy an operand to the workspace first. They name the sides after the swap.
  bool repacks_left = false, repacks_right = false;

  double clocks = 0;  ///< The cost model's estimate.
};

std::ostream& operator<<(std::ostream& out, const gemm_config& config);

class planner;

/// Lists every config that the current device can run within the plan's options and that workspace, from the cheapest.
/// The list is empty only for a shape with too many tiles.
std::vector<gemm_config> gemm_configs_for(const planner& plan, const gemm_description& shape,
                                          std::int64_t workspace_limit);

/// Returns the estimate for the cheapest of them with any workspace, or infinity if there is none.
double least_clocks(const planner& plan, const gemm_description& shape);

/// Returns the first of them, unless the plan's options force another.
gemm_config chosen_of(planner& plan, const std::vector<gemm_config>& configs);

/// The type in which a loop multiplies an operand. It holds the operand's values exactly.
constexpr data_type multiplied_type(const gemm_description& shape, const gemm_operand& operand, main_loop loop) {
  const data_type own = operand.values.type;
  if (operand.is_dequantised) return dequantises(loop) ? own : data_type{shape.left.values.type};
  if (loop == main_loop::mfma_f8) return own;
  return is_fnuz_f8(own) || (is_ocp_f8(own) && loop != main_loop::wgmma) ? data_type::f16 : own;
}

/// Whether a loop on matrix cores can copy an operand to shared memory as it is.
inline bool is_copied_whole(const gemm_description& shape, const gemm_operand& operand, main_loop loop) {
  if (multiplied_type(shape, operand, loop) != operand.values.type) return false;
  const arrangement found = arrangement_of(operand);
  if (is_mfma(loop)) return found == arrangement::along_k && shape.k % operand.values.type.per_pack() == 0;
  const int bits = operand.values.type.bits;
  const bool can_transpose = (bits == 16 && !dequantises(loop)) || (bits == 32 && loop == main_loop::mma);
  return found == arrangement::along_k || (found == arrangement::across_k && can_transpose);
}

}  // namespace gantry::detail
