// AMD CDNA 2 and later.
#pragma once

#include "kernels/arch/sm90/traits.hpp"

namespace gantry::detail::cdna {

/// No AMD card has been measured, so the table is Hopper's.
inline constexpr gemm_costs costs = sm90::costs;

inline constexpr arch_traits traits{.matrix = matrix_instructions::mfma, .costs = &costs};

}  // namespace gantry::detail::cdna
