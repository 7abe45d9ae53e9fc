// Two kernels of one thread each. They are loaded from PTX, so that this library needs no GPU compiler.
#pragma once

#include <cuda_runtime_api.h>

namespace gantry::detail::platform {

struct helper_kernels {
  /// (u64 handle, const int* flag, u32 is_true) gives a conditional node its flag's value. `is_true` says that the
  /// condition is true already, as at the end of a loop's body, where setting it again would only take time.
  cudaKernel_t set_condition;

  /// (void* address, u64 value, u32 bytes, value_action action) stands in for a stream's operation on memory.
  cudaKernel_t use_value;
};

enum class value_action : unsigned { write, wait_for_equal, wait_for_at_least };

cudaError_t find_helper_kernels(helper_kernels& found);

}  // namespace gantry::detail::platform
