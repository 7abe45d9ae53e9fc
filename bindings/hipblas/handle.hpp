#pragma once

#include <gantry/launch/buffer.hpp>
#include <gantry/launch/stream.hpp>

#include <memory>

#include "bindings/hipblas/status.hpp"

namespace gantry::detail::hipblas {

class handle_state {
 public:
  hipStream_t stream = nullptr;
  hipblasPointerMode_t pointer_mode = HIPBLAS_POINTER_MODE_HOST;
  hipblasAtomicsMode_t atomics_mode = HIPBLAS_ATOMICS_NOT_ALLOWED;
  hipblasMath_t math_mode = HIPBLAS_DEFAULT_MATH;
  buffer_view<std::byte> workspace;

  [[nodiscard]] bool takes_host_pointers() const { return pointer_mode == HIPBLAS_POINTER_MODE_HOST; }

  /// Host memory that a kernel writes results to directly. It lasts until the next call.
  void* pinned(std::size_t bytes);

 private:
  std::shared_ptr<void> pinned_;
  std::size_t pinned_bytes_ = 0;
};

inline handle_state& state_of(hipblasHandle_t handle) {
  if (handle == nullptr) throw refusal(HIPBLAS_STATUS_NOT_INITIALIZED, "handle is null; make one with hipblasCreate");
  return *static_cast<handle_state*>(handle);
}

}  // namespace gantry::detail::hipblas
