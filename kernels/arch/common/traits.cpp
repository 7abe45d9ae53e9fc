#include "kernels/arch/common/traits.hpp"

#include "kernels/arch/cdna/traits.hpp"
#include "kernels/arch/common/loaded_code.hpp"
#include "kernels/arch/sm80/traits.hpp"
#include "kernels/arch/sm90/traits.hpp"

namespace gantry::detail {

arch_traits arch_of(const device_capabilities& device) {
  const int loaded = loaded_cuda_architecture(device);
  if (device.matrix == matrix_instructions::none || (loaded > 0 && loaded < 80)) return {.costs = &sm80::costs};

  arch_traits arch = device.matrix == matrix_instructions::mfma ? cdna::traits : sm80::traits;
  if constexpr (sm90::is_built) {
    if (usable_cluster_size(device) > 1 && sm90::can_load_kernels()) arch = sm90::traits;
  }
  arch.has_f64_mma = device.has_fast_f64_mma;
  return arch;
}

}  // namespace gantry::detail
