// NVIDIA Ampere, and any later GPU that cannot run the kernels for sm_90a.
#pragma once

#include "kernels/arch/sm90/traits.hpp"

namespace gantry::detail::sm80 {

/// No such card has been measured, so the table is Hopper's.
inline constexpr gemm_costs costs = sm90::costs;

inline constexpr arch_traits traits{.matrix = matrix_instructions::mma_sync, .has_tf32 = true, .costs = &costs};

}  // namespace gantry::detail::sm80
