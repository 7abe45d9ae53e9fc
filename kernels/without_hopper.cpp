// Linked in place of Hopper's kernels where sm_90 is not among the architectures built.
#include "kernels/dnn/attention/problem.hpp"
#include "kernels/product/main_loops.hpp"
#include "launch/message.hpp"

namespace gantry::detail {

bool has_wgmma_loop(const device_capabilities& /*device*/) { return false; }

bound_launch<product> plan_wgmma_loop(const product& /*shape*/, const product_method& /*method*/) {
  refuse(errc::unsupported, "this build has no wgmma loop");
}

std::optional<bound_launch<attention>> plan_attention_by_wgmma(const attention& /*shape*/) { return std::nullopt; }

}  // namespace gantry::detail
