#include "kernels/arch/common/loaded_code.hpp"

#include <algorithm>

#include "kernels/arch/cdna/traits.hpp"
#include "kernels/arch/common/traits.hpp"
#include "kernels/arch/sm80/traits.hpp"
#include "kernels/arch/sm90/traits.hpp"
#include "launch/core/kernel_record.hpp"

namespace gantry::detail {

/// It is built for the same architectures as the rest of the suite, so the driver makes the same choice for it.
__global__ void probe_loaded_code() {}

namespace {

const platform::kernel_limits& loaded_code_on(const device_capabilities& device) {
  const scoped_device on_device(device.ordinal);
  return kernel_record::of(probe_loaded_code, device.ordinal).limits();
}

}  // namespace

int loaded_cuda_architecture(const device_capabilities& device) { return loaded_code_on(device).cuda_architecture; }

int usable_cluster_size(const device_capabilities& device) {
  return loaded_code_on(device).predates_hopper() ? 1 : device.max_cluster_size;
}

int most_splits(const device_capabilities& device) {
  return std::min(usable_cluster_size(device), 8);  // Larger clusters do not fit every kernel.
}

bool has_usable_dependent_launch(const device_capabilities& device) {
  return device.has_dependent_launch && !loaded_code_on(device).predates_hopper();
}

arch_traits arch_of(const device_capabilities& device) {
  const int loaded = loaded_cuda_architecture(device);
  if (device.matrix == matrix_instructions::none || (loaded > 0 && loaded < 80)) return {.costs = &sm80::costs};

  arch_traits arch = device.matrix != matrix_instructions::mfma ? sm80::traits
                     : device.architecture == "gfx90a"          ? cdna::gfx90a
                     : device.architecture == "gfx950"          ? cdna::gfx950
                                                                : cdna::gfx942;
  if constexpr (sm90::is_built) {
    if (usable_cluster_size(device) > 1 && sm90::can_load_kernels()) arch = sm90::traits;
  }
  arch.has_f64_mma = device.has_fast_f64_mma;
  return arch;
}

}  // namespace gantry::detail
