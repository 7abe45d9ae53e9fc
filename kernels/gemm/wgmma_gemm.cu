#include "kernels/arch/sm90/traits.hpp"
#include "kernels/gemm/wgmma_gemm.hpp"
#include "platform/services.hpp"

#include <gantry/launch/occupancy.hpp>

#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/wgmma_maps.hpp"

namespace gantry::detail {
namespace {

using namespace sm90;

using gemm_kernel = void (*)(wgmma_problem);

gemm_kernel general_kernel_for(const gemm_description& shape, const gemm_config& config) {
  using enum data_type;
  const data_type type = shape.left.values.type;
  if (shape.block_scales.exist()) return wgmma_gemm<block_scaled_gemm<work_iterator<paired_block<>>>>;
  if (config.pairing == tile_pairing::along_k) return wgmma_gemm<dense_gemm<bf16, f16, work_iterator<splitting_block>>>;
  if (is_integer(type)) return wgmma_gemm<dense_gemm<s8, u8>>;
  if (is_ocp_f8(type)) return wgmma_gemm<dense_gemm<f8_e4m3, f8_e5m2>>;
  return type == f32 ? wgmma_gemm<dense_gemm<f32, f32>> : wgmma_gemm<dense_gemm<bf16, f16>>;
}

template <data_type Usual, data_type Other, epilogue_kind Kind>
gemm_kernel lean_kernel_for(const gemm_config& config) {
  if constexpr (bits_of(Usual) == 16) {
    if (config.pairing == tile_pairing::along_k)
      return wgmma_gemm<dense_gemm<Usual, Other, work_iterator<splitting_block>, Kind>>;
  }
  return config.tile_columns <= 128 ? wgmma_gemm<dense_gemm<Usual, Other, work_iterator<paired_block<128>>, Kind>>
                                    : wgmma_gemm<dense_gemm<Usual, Other, work_iterator<paired_block<>>, Kind>>;
}

/// Returns a kernel with only that kind of epilogue, if there is one.
gemm_kernel lean_kernel_for(const gemm_description& shape, const gemm_config& config, epilogue_kind kind) {
  using enum data_type;
  const data_type type = shape.left.values.type;
  if (kind == epilogue_kind::fused && bits_of(type) == 16)
    return lean_kernel_for<bf16, f16, epilogue_kind::fused>(config);
  if (kind != epilogue_kind::plain) return nullptr;
  switch (type) {
    case bf16: return lean_kernel_for<bf16, bf16, epilogue_kind::plain>(config);
    case f16: return lean_kernel_for<f16, f16, epilogue_kind::plain>(config);
    case f32: return lean_kernel_for<f32, f32, epilogue_kind::plain>(config);
    default: return nullptr;
  }
}

config options_for(int cluster_blocks) {
  return {block(block_threads), cluster(cluster_blocks), dynamic_shared(sizeof(wgmma_storage))};
}

}  // namespace

int sm90::resident_gemm_clusters(int blocks) {
  const gemm_kernel any = wgmma_gemm<dense_gemm<data_type::bf16, data_type::f16>>;  // Each fills a multiprocessor.
  return std::max(static_cast<int>(max_cooperative_grid(options_for(blocks), any) / blocks), 1);
}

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
  const auto launch_of = [&](gemm_kernel kernel, const gemm_config& its) -> bound_launch<gemm_description> {
    const int cluster_blocks = its.pairing == tile_pairing::along_k ? its.splits : pair_blocks;
    const persistent_scheduler schedule(shape, its, resident_gemm_clusters(cluster_blocks));
    return {options_for(cluster_blocks).with(grid(cluster_blocks, schedule.clusters())), kernel,
            [=](const gemm_description& given) { return arguments_for(given, its, schedule); }};
  };
  gemm_config in_whole_boxes = config;
  in_whole_boxes.tile_columns = static_cast<int>(round_up(config.tile_columns, box_rows));
  bound_launch<gemm_description> general = launch_of(general_kernel_for(shape, config), in_whole_boxes);
  const epilogue_kind kind = epilogue_kind_of(shape);
  const gemm_kernel lean_kernel = lean_kernel_for(shape, config, kind);
  if (lean_kernel == nullptr) return general;

  // A run may bring other coefficients, or an output that TMA cannot store.
  bound_launch<gemm_description> planned =
      launch_of(lean_kernel, kind == epilogue_kind::plain ? config : in_whole_boxes);
  planned.run = [kind, lean = planned.run, otherwise = general.run](const context& on, const gemm_description& given) {
    (epilogue_kind_of(given) == kind ? lean : otherwise)(on, given);
  };
  return planned;
}

}  // namespace gantry::detail
