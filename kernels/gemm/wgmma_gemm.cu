#include "kernels/arch/sm90/traits.hpp"
#include "kernels/gemm/wgmma_gemm.hpp"
#include "platform/services.hpp"

#include <gantry/launch/occupancy.hpp>

#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/wgmma_maps.hpp"

namespace gantry::detail {
namespace {

using namespace sm90;

auto kernel_for(data_type left, bool splits) {
  using enum data_type;
  if (splits) return wgmma_gemm<dense_gemm<bf16, f16, work_iterator<splitting_block>>>;
  if (is_integer(left)) return wgmma_gemm<dense_gemm<s8, u8>>;
  if (is_ocp_f8(left)) return wgmma_gemm<dense_gemm<f8_e4m3, f8_e5m2>>;
  return left == f32 ? wgmma_gemm<dense_gemm<f32, f32>> : wgmma_gemm<dense_gemm<bf16, f16>>;
}

}  // namespace

/// Code for sm_90a runs on nothing else, and has no PTX to fall back on. So the driver itself says whether it can.
__global__ void probe_hopper_code() {}

bool sm90::can_load_kernels() {
  platform::kernel_limits unused;
  if (platform::describe_kernel(reinterpret_cast<const void*>(probe_hopper_code), nullptr, unused) == hipSuccess)
    return true;
  static_cast<void>(hipGetLastError());
  return false;
}

bound_launch<gemm_description> plan_wgmma_gemm(const gemm_description& shape, const gemm_config& config) {
  const bool splits = config.pairing == tile_pairing::along_k;
  const auto kernel = shape.block_scales.exist() ? wgmma_gemm<block_scaled_gemm<work_iterator<paired_block>>>
                                                 : kernel_for(shape.left.values.type, splits);
  const int cluster_blocks = splits ? config.splits : pair_blocks;
  const gantry::config options(block(block_threads), cluster(cluster_blocks), dynamic_shared(sizeof(wgmma_storage)));
  const auto resident =
      static_cast<int>(std::max<std::int64_t>(max_cooperative_grid(options, kernel) / cluster_blocks, 1));
  const persistent_scheduler schedule(shape, config, resident);
  return {options.with(grid(cluster_blocks, schedule.clusters())), kernel,
          [=](const gemm_description& given) { return arguments_for(given, config, schedule); }};
}

}  // namespace gantry::detail
