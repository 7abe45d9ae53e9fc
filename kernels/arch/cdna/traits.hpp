// AMD CDNA 2 and later.
#pragma once

#include "kernels/arch/common/traits.hpp"

namespace gantry::detail::cdna {

/// NOT MEASURED. These follow from the MI300X's published rates: 2.1 GHz, 5.3 TB/s, and in each clock of a compute unit
/// 1,024 multiply-adds of 16-bit matrices, or 128 of f64 matrices or f32 vectors. Memory and the large tile are taken
/// to reach 80% of their peaks, and a pair of small tiles two thirds. The MMA loop has no asynchronous copy here, so
/// each of its steps includes a load's latency. Latencies, and the costs of set-up and of vector work, are Hopper's,
/// scaled by the clock rate.
inline constexpr gemm_costs costs{.loop_launch = 8600,
                                  .pass_launch = 5800,
                                  .memory_efficiency = 0.8,
                                  .merging_rate = 8.3,
                                  .memory_latency = 1250,
                                  .scattered_output = 3.6,
                                  .two_blocks = 1.4,
                                  .repack_over_copy = 1,
                                  .convert_over_copy = 6.4,
                                  .streaming = {5000, 5000},
                                  .gathering = {2400, 2700},
                                  .gathering_warps = 8,
                                  .gathering_sync = 1100,
                                  .shallow = {320, 2300},
                                  .mma = {{1400, 5300}, {1500, 6100}, {2300, 11600}, {3400, 5800}, {5000, 12000}},
                                  .mfma = {{2200, 11600}, {5100, 40000}},
                                  .stacked_skinny_tiles = 1.25,
                                  .mma_across_k = 0.05,
                                  .gather_per_slab = 32,
                                  .convert_per_slab = 120,
                                  .window_per_slab = 3.6,
                                  .fma_general = {6400, 10000},
                                  .fma_vectorized = {{1700, 5900}, {4300, 20000}},
                                  .f64_mma_rates = {64, 90, 100},
                                  .f64_fma_rate = 50,
                                  .f64_alone = 1.25,
                                  .f64_start = 3600,
                                  .f64_output = 0.36};

inline constexpr arch_traits gfx90a{.matrix = matrix_instructions::mfma, .costs = &costs};
inline constexpr arch_traits gfx942{.matrix = matrix_instructions::mfma, .mfma_f8 = f8_family::fnuz, .costs = &costs};
inline constexpr arch_traits gfx950{
    .matrix = matrix_instructions::mfma, .mfma_f8 = f8_family::ocp, .can_load_to_lds = true, .costs = &costs};

/// CDNA's own kernels are not built for NVIDIA. Calls to them stand under `if constexpr`.
#if defined(GANTRY_BUILDS_CDNA)
inline constexpr bool is_built = true;
#else
inline constexpr bool is_built = false;
#endif

}  // namespace gantry::detail::cdna
