#pragma once

#include "kernels/dnn/conv/steps.hpp"

namespace gantry::detail {

/// There are none unless the kernels of tiles.hpp can take it, and are faster than an implicit GEMM.
std::optional<convolution_steps> halo_steps(planner& plan, const convolution& shape);

}  // namespace gantry::detail
