// Which of a convolution's taps meet which of its inputs.
#pragma once

#include "kernels/dnn/conv/steps.hpp"

namespace gantry::detail {

/// Drops the outer taps that only ever meet the padding, as in an image of one row, and any stride that is never taken.
placed_convolution without_idle_taps(const convolution& shape);

/// The outputs of a scatter that lie a whole number of strides apart all meet the same taps, in reverse order and at
/// the same distances. So each such phase is a gather with a stride of 1. It may have no taps at all.
placed_convolution phase_of(const placed_convolution& whole, const point& remainder);

/// Returns a scatter's phases, or a gather itself.
std::vector<placed_convolution> gathers_of(const placed_convolution& shape);

/// Whether any tap of a gather's or a correlation's windows lies outside the input.
bool reads_padding(const convolution& shape);

/// Counts the products in one output's sum.
std::int64_t depth_of(const convolution& shape);

}  // namespace gantry::detail
