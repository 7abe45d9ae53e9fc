#pragma once

#include <gantry/launch/stream.hpp>

#include <memory>

#include "bindings/hipblas/status.hpp"

namespace gantry::detail::hipblas {

struct handle_state {
  /// The widest result is a c64.
  static constexpr std::size_t result_bytes = 16;

  hipStream_t stream = nullptr;
  hipblasPointerMode_t pointer_mode = HIPBLAS_POINTER_MODE_HOST;
  hipblasAtomicsMode_t atomics_mode = HIPBLAS_ATOMICS_NOT_ALLOWED;
  std::shared_ptr<void> result;  ///< Pinned host memory, which a kernel writes to directly.

  [[nodiscard]] bool takes_host_pointers() const { return pointer_mode == HIPBLAS_POINTER_MODE_HOST; }
};

inline handle_state& state_of(hipblasHandle_t handle) {
  if (handle == nullptr) throw refusal(HIPBLAS_STATUS_NOT_INITIALIZED, "handle is null; make one with hipblasCreate");
  return *static_cast<handle_state*>(handle);
}

}  // namespace gantry::detail::hipblas
