// The steps that several kinds of convolution have in common.
#pragma once

#include "kernels/dnn/conv/steps.hpp"

namespace gantry::detail {

/// Finishes the `sums`, or zeros if there are none, and stores them in the part's output.
void add_spreading(planner& plan, const placed_convolution& part, const placed_convolution* sums,
                   convolution_steps& steps);

/// A phase that no tap reaches holds only the bias.
void add_empty_phase(planner& plan, const placed_convolution& part, convolution_steps& steps);

/// `part` is the caller's convolution, or that with copies or more channels.
void add_direct_correlation(planner& plan, const convolution& shape, placed_convolution part,
                            const direct_correlation& kernel, convolution_steps& steps);

/// Copies an input that is not whole packs. Only a correlation then counts the zeros that fill a pixel's last pack.
placed_convolution with_packed_input(planner& plan, const convolution& shape, convolution_steps& steps);

// The kernels of the next two take whole packs of the input's type. Any other output goes through a copy.

using correlation_planner = std::function<direct_correlation(const convolution&)>;
void add_packed_correlation(planner& plan, const convolution& shape, placed_convolution part, convolution_steps& steps,
                            const correlation_planner& plan_kernel);

using gather_planner = std::function<bound_launch<convolution>(const convolution&)>;
void add_packed_phases(planner& plan, const convolution& shape, placed_convolution part, convolution_steps& steps,
                       const gather_planner& plan_phase);

}  // namespace gantry::detail
