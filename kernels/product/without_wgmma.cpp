// Linked in place of wgmma_loop.cu where sm_90 is not among the architectures built.
#include "kernels/product/main_loops.hpp"
#include "launch/message.hpp"

namespace gantry::detail {

bool has_wgmma_loop(const device_capabilities& /*device*/) { return false; }

bound_launch<product> plan_wgmma_loop(const product& /*shape*/, const product_method& /*method*/) {
  refuse(errc::unsupported, "this build has no wgmma loop");
}

}  // namespace gantry::detail
