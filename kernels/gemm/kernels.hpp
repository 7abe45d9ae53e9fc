// The GEMM kernels. Each is put together from a scheduler, loaders, a main loop and an epilogue.
#pragma once

#include "kernels/gemm/loaders/preparation.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

// Each of these takes a prepared GEMM, and reads only its shape.

bound_launch<operand_pass> plan_pass(const operand_pass& shape);
bound_launch<gemm_description> plan_fma_gemm(const gemm_description& shape, const gemm_config& config);
bound_launch<gemm_description> plan_mma_gemm(const gemm_description& shape, const gemm_config& config);
bound_launch<gemm_description> plan_shallow_gemm(const gemm_description& shape);
bound_launch<gemm_description> plan_gathering_gemm(const gemm_description& shape, const gemm_config& config);
bound_launch<gemm_description> plan_streaming_gemm(const gemm_description& shape, const gemm_config& config);
bound_launch<gemm_description> plan_mfma_gemm(const gemm_description& shape, const gemm_config& config);
bound_launch<gemm_description> plan_wgmma_gemm(const gemm_description& shape, const gemm_config& config);
bound_launch<gemm_description> plan_dequantising_gemm(const gemm_description& shape, const gemm_config& config);
bound_launch<gemm_description> plan_f64_mma_gemm(const gemm_description& shape, const gemm_config& config);

// These take a grouped GEMM as it is. The first two take any strides and alignment.

bound_launch<gemm_description> plan_fma_grouped_gemm(const gemm_description& shape);
bound_launch<gemm_description> plan_mma_grouped_gemm(const gemm_description& shape);
bound_launch<gemm_description> plan_wgmma_grouped_gemm(const gemm_description& shape);

}  // namespace gantry::detail
