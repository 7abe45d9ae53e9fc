// What planners need to know of an architecture. Each architecture's folder has its own traits.hpp.
#pragma once

#include <gantry/core/data_type.hpp>
#include <gantry/platform/capabilities.hpp>

namespace gantry::detail {

/// The clocks that one block of a GEMM takes.
struct loop_cost {
  double step;  ///< For each step along K.
  double tile;  ///< To set up, and to store its sums.
};

/// The constants of the GEMM cost model. They are clocks, unless their comment says otherwise.
struct gemm_costs {
  double loop_launch, pass_launch;  ///< To launch a main loop, and a pass that fills the workspace.
  double memory_efficiency;         ///< The share of the peak bandwidth that a GEMM reaches.
  double merging_rate;              ///< The most bytes of K's parts that a multiprocessor adds in a clock.
  double memory_latency;
  double scattered_output;                     ///< For each output whose neighbouring columns are not contiguous.
  double two_blocks;                           ///< The time of two resident blocks together, over that of one alone.
  double split_doubling;                       ///< For each doubling of a cluster that splits K.
  double repack_over_copy, convert_over_copy;  ///< The time of a pass, over that of a plain copy.

  loop_cost wgmma[4][4];  ///< By the tile pairing, and by the tile's width in steps of 64.
  double wgmma_start;
  double wgmma_parcel_per_column;  ///< To receive and add one warp's sums, where a cluster splits K.
  double wgmma_split_lap[2];       ///< The least for a lap of such a cluster's ring: with prefetches, and streamed.
  double wgmma_epilogue_per_column[2];  ///< For the fused epilogue, and for the general one.
  double wgmma_promoting_in_halves;     ///< A factor for the widest tile of 8-bit floats.
  double wgmma_turning;                 ///< For each step whose left operand passes through registers.
  double wgmma_turning_per_column;      ///< Added to that where the right operand is transposed in shared memory.
  double wgmma_ragged_step;             ///< The least for a step in which TMA fills up a box's rows with zeros.
  double wgmma_shallow_ring;  ///< The share of bandwidth lost for each 64 columns, which cost the ring stages.
  loop_cost dequantising[4];  ///< In the order of dequantising_tiles.
  loop_cost streaming, gathering;
  double gathering_warps;  ///< How many share a multiprocessor before they slow one another down.
  double gathering_sync;   ///< Between two steps of warps that share a tile, each waits for the slowest.
  loop_cost shallow;       ///< Its step is one element of K.

  loop_cost mma[5];   ///< In the order of mma_tiles, for a block that has its multiprocessor to itself.
  loop_cost mfma[2];  ///< For tiles of 128 and of 256 a side.
  double
      stacked_skinny_tiles;  ///< A factor for 16-row tiles above one another, which each read all of the other operand.
  double mma_across_k;       ///< The share of bandwidth lost on an operand that is not contiguous along K.
  double mma_split_per_output;                                ///< To add up the splits.
  double gather_per_slab, convert_per_slab, window_per_slab;  ///< For each row that cp.async cannot copy as it lies.

  loop_cost fma_general, fma_vectorized[2];  ///< The vectorised tiles are 64 and 128 wide.

  double f64_mma_rates[3], f64_fma_rate;  ///< Real multiply-adds in a clock, for each size of tile.
  double f64_alone;                       ///< A factor for a block that has no neighbour to fill its pauses.
  double f64_start, f64_output;
};

enum class f8_family { none, fnuz, ocp };

struct arch_traits {
  matrix_instructions matrix = matrix_instructions::none;
  bool has_tf32 = false;
  bool has_f64_mma = false;             ///< Its f64 matrix instructions are about as fast as its f32 multiply-adds.
  bool has_wgmma = false;               ///< It can run this build's kernels for sm_90a.
  f8_family mfma_f8 = f8_family::none;  ///< The 8-bit floats that its MFMAs take as they are.
  bool can_load_to_lds = false;         ///< It loads whole packs from memory straight into LDS.
  const gemm_costs* costs;

  /// Whether the MMA main loop can multiply inputs of this type. f32 stands for tf32.
  [[nodiscard]] constexpr bool has_mma(data_type inputs) const {
    return matrix != matrix_instructions::none && (inputs != data_type::f32 || has_tf32);
  }
};

/// The traits that hold for the code which the driver has loaded on this device.
arch_traits arch_of(const device_capabilities& device);

}  // namespace gantry::detail
