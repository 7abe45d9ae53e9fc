// A matrix core is a type that hides one family of matrix instructions. With it, a warp adds the product of two slabs
// to 16 by 16 sums. A slab is 16 rows of an operand, and its length along K depends on the core:
//
//   mma_sync_core, mfma_core                    4 chunks of 16 bytes;
//   f64_mma_sync_core, f64_mfma_core, fma_core  `depth` elements. These also say which elements each lane holds.
#pragma once

#include "kernels/arch/common/fma_core.hpp"
#include "kernels/arch/common/traits.hpp"

#if !defined(__HIP__)
#include "kernels/arch/sm80/mma.hpp"
#endif
#if !defined(__CUDACC__)
#include "kernels/arch/cdna/mfma.hpp"
#endif

namespace gantry::detail {

/// Calls `use(core, f64_core)` with the architecture's cores. It must have matrix instructions.
template <class Use>
auto with_matrix_cores([[maybe_unused]] const arch_traits& arch, Use use) {
#if defined(__CUDACC__)
  return use(mma_sync_core(), f64_mma_sync_core());
#elif defined(__HIP__)
  return use(mfma_core(), f64_mfma_core());
#else
  return arch.matrix == matrix_instructions::mfma ? use(mfma_core(), f64_mfma_core())
                                                  : use(mma_sync_core(), f64_mma_sync_core());
#endif
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it takes what a std::function owns for a leak

}  // namespace gantry::detail
