// Linked in place of gemm_wgmma.cu where sm_90 is not among the architectures built.
#include "kernels/blas/gemm_launch.hpp"

namespace gantry::detail {

std::optional<gemm_launch> plan_wgmma_gemm(const gemm_problem& /*shape*/) { return std::nullopt; }

}  // namespace gantry::detail
