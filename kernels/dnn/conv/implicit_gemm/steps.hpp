// The ways in which a whole convolution runs as implicit GEMMs.
#pragma once

#include "kernels/dnn/conv/steps.hpp"

namespace gantry::detail {

/// That many neighbouring groups are `merged` into one.
convolution_steps gemm_steps(planner& plan, const placed_convolution& shape, std::int64_t merged,
                             const config_chooser& choose);

/// Takes all the phases of a scatter as the channels of one GEMM.
convolution_steps merged_phase_steps(planner& plan, const convolution& shape, const config_chooser& choose);

/// Cuts a long window's channels into equal parts, and takes each part as a group with f32 outputs of its own. There
/// are no steps if the channels cannot be cut so.
std::optional<convolution_steps> long_window_steps(planner& plan, const convolution& shape,
                                                   const config_chooser& choose);

}  // namespace gantry::detail
