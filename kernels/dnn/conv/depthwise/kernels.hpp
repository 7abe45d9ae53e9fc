// The convolution of plain floats in which each channel is a group.
#pragma once

#include "kernels/dnn/conv/steps.hpp"

namespace gantry::detail {

/// Picks among the kernels below, and adds any copies that they need. A correlation must have fewer than 2^30 windows,
/// 2^20 weights and 2^42 products.
convolution_steps depthwise_steps(planner& plan, const convolution& shape);

// For these, the operands must be whole packs of one type along the groups.
bound_launch<convolution> plan_depthwise_convolution(const tensor_checks& require, const convolution& shape);
direct_correlation plan_depthwise_correlation(const convolution& shape);

/// This takes a gather in any layout, if depthwise_column_clocks() is finite.
bound_launch<convolution> plan_depthwise_columns(const tensor_checks& require, const convolution& shape);
/// Estimates that kernel's time, added up over the multiprocessors.
double depthwise_column_clocks(const convolution& shape);

/// This takes a correlation in any layout, if that suits it.
direct_correlation plan_column_correlation(const convolution& shape);
bool suits_column_correlation(const convolution& shape);

/// These take a gather and a correlation that suit them.
bound_launch<convolution> plan_depthwise_strips(const convolution& shape);
direct_correlation plan_strip_correlation(const convolution& shape);
bool suits_depthwise_strips(const convolution& shape);

}  // namespace gantry::detail
