#include "bindings/hipblas/handle.hpp"

#include <gantry/launch/device.hpp>

#include "platform/outside_capture.hpp"

using namespace gantry::detail::hipblas;

hipblasStatus_t hipblasCreate(hipblasHandle_t* handle) {
  return guarded([&] {
    if (handle == nullptr) throw refusal(HIPBLAS_STATUS_HANDLE_IS_NULLPTR, "hipblasCreate: handle is null");
    static_cast<void>(gantry::capabilities());  // This gives a clear error if there is no device.
    auto state = std::make_unique<handle_state>();
    const gantry::detail::outside_capture allowed;
    void* pinned = nullptr;
    gantry::check(hipHostMalloc(&pinned, handle_state::result_bytes), "allocating a handle's result");
    state->result = {pinned, [](void* memory) {
                       const gantry::detail::outside_capture also_allowed;
                       static_cast<void>(hipHostFree(memory));
                     }};
    *handle = state.release();
  });
}

hipblasStatus_t hipblasDestroy(hipblasHandle_t handle) {
  return guarded([&] { delete &state_of(handle); });
}

hipblasStatus_t hipblasSetStream(hipblasHandle_t handle, hipStream_t stream) {
  return guarded([&] { state_of(handle).stream = stream; });
}

hipblasStatus_t hipblasGetStream(hipblasHandle_t handle, hipStream_t* stream) {
  return guarded([&] { required("stream", stream) = state_of(handle).stream; });
}

hipblasStatus_t hipblasSetPointerMode(hipblasHandle_t handle, hipblasPointerMode_t mode) {
  return guarded([&] {
    state_of(handle).pointer_mode = known("mode", mode, HIPBLAS_POINTER_MODE_HOST, HIPBLAS_POINTER_MODE_DEVICE);
  });
}

hipblasStatus_t hipblasGetPointerMode(hipblasHandle_t handle, hipblasPointerMode_t* mode) {
  return guarded([&] { required("mode", mode) = state_of(handle).pointer_mode; });
}

hipblasStatus_t hipblasSetAtomicsMode(hipblasHandle_t handle, hipblasAtomicsMode_t mode) {
  return guarded([&] {
    state_of(handle).atomics_mode = known("mode", mode, HIPBLAS_ATOMICS_NOT_ALLOWED, HIPBLAS_ATOMICS_ALLOWED);
  });
}

hipblasStatus_t hipblasGetAtomicsMode(hipblasHandle_t handle, hipblasAtomicsMode_t* mode) {
  return guarded([&] { required("mode", mode) = state_of(handle).atomics_mode; });
}
