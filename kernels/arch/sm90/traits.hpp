// NVIDIA Hopper.
#pragma once

#include "kernels/arch/common/traits.hpp"

namespace gantry::detail::sm90 {

/// These were fitted to an H100's times, with a cold L2, for the likeliest configs of some 65 GEMMs. The cost of a
/// split was not measured for the 4-bit tiles.
inline constexpr gemm_costs costs{.loop_launch = 7200,
                                  .pass_launch = 4800,
                                  .memory_efficiency = 0.78,
                                  .merging_rate = 10,
                                  .memory_latency = 1040,
                                  .scattered_output = 3,
                                  .two_blocks = 1.4,
                                  .split_doubling = 800,
                                  .repack_over_copy = 0.95,
                                  .convert_over_copy = 6.4,
                                  .wgmma = {{{440, 930}, {640, 1040}, {850, 1110}, {1110, 1330}},
                                            {{450, 810}, {640, 1040}, {880, 1080}, {1140, 1310}},
                                            {{520, 930}, {740, 1040}, {990, 1110}, {1300, 1330}},
                                            {{470, 930}, {650, 1040}}},
                                  .wgmma_start = 2000,
                                  .wgmma_parcel_per_column = 5,
                                  .wgmma_split_lap = {2250, 3000},
                                  .wgmma_epilogue_per_column = {27, 59},
                                  .wgmma_promoting_in_halves = 1.06,
                                  .wgmma_turning = 120,
                                  .wgmma_turning_per_column = 1,
                                  .wgmma_ragged_step = 1100,
                                  .wgmma_shallow_ring = 0.035,
                                  .dequantising = {{1200, 5000}, {1500, 5000}, {1750, 7000}, {2250, 10000}},
                                  .streaming = {5000, 4000},
                                  .gathering = {1900, 2100},
                                  .gathering_warps = 10,
                                  .gathering_sync = 800,
                                  .shallow = {240, 1900},
                                  .mma = {{550, 4400}, {590, 5100}, {1350, 9700}, {2400, 4800}, {3400, 10000}},
                                  .stacked_skinny_tiles = 1.25,
                                  .mma_across_k = 0.05,
                                  .mma_split_per_output = 0.3,
                                  .gather_per_slab = 27,
                                  .convert_per_slab = 100,
                                  .window_per_slab = 3,
                                  .fma_general = {5300, 8400},
                                  .fma_vectorized = {{1430, 4900}, {3600, 17000}},
                                  .f64_mma_rates = {72, 108, 118},
                                  .f64_fma_rate = 50,
                                  .f64_alone = 1.25,
                                  .f64_start = 3000,
                                  .f64_output = 0.3};

inline constexpr arch_traits traits{
    .matrix = matrix_instructions::mma_sync, .has_tf32 = true, .has_wgmma = true, .costs = &costs};

/// The wgmma kernels are built only where sm_90 is among the architectures. Calls to them stand under `if constexpr`.
#if defined(GANTRY_BUILDS_SM90)
inline constexpr bool is_built = true;
#else
inline constexpr bool is_built = false;
#endif

/// Whether the driver can load those kernels on the current device.
bool can_load_kernels();

}  // namespace gantry::detail::sm90
