// The convolutions of plain floats of one type whose groups are too small for a GEMM's tile.
#pragma once

#include "kernels/dnn/conv/steps.hpp"

namespace gantry::detail {

// These add the kernels below, and any copies that they need.
convolution_steps small_group_steps(planner& plan, const convolution& shape);
convolution_steps few_input_steps(planner& plan, const convolution& shape);

/// This takes a gather whose images are whole packs.
bound_launch<convolution> plan_small_groups(const arch_traits& arch, const convolution& shape);
bool has_small_groups(const convolution& shape);

/// Both images must be whole packs, with evenly spaced pixels.
direct_correlation plan_small_group_correlation(const arch_traits& arch, bool follows_copy, const convolution& shape);
bool suits_small_group_correlation(const convolution& shape);

/// This takes a gather in any layout.
bound_launch<convolution> plan_few_inputs(const arch_traits& arch, const convolution& shape);
bool has_few_inputs(const convolution& shape);

}  // namespace gantry::detail
