#include "bindings/hipblas/handle.hpp"

#include <gantry/launch/device.hpp>

#include <bit>
#include "platform/outside_capture.hpp"

using namespace gantry::detail::hipblas;

void* handle_state::pinned(std::size_t bytes) {
  if (bytes <= pinned_bytes_) return pinned_.get();
  const outside_capture allowed;
  void* memory = nullptr;
  check(hipHostMalloc(&memory, std::bit_ceil(bytes)), "allocating a handle's results");
  pinned_ = {memory, [](void* old) {
               const outside_capture also_allowed;
               static_cast<void>(hipHostFree(old));
             }};
  pinned_bytes_ = std::bit_ceil(bytes);
  return memory;
}

hipblasStatus_t hipblasCreate(hipblasHandle_t* handle) {
  return guarded([&] {
    if (handle == nullptr) throw refusal(HIPBLAS_STATUS_HANDLE_IS_NULLPTR, "hipblasCreate: handle is null");
    static_cast<void>(gantry::capabilities());  // This gives a clear error if there is no device.
    auto state = std::make_unique<handle_state>();
    state->pinned(4096);  // Freeing a smaller one later would wait for the whole device.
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

hipblasStatus_t hipblasSetMathMode(hipblasHandle_t handle, hipblasMath_t mode) {
  return guarded([&] {
    auto& state = state_of(handle);
    const hipblasMath_t wanted = known("mode", mode, HIPBLAS_DEFAULT_MATH, HIPBLAS_TENSOR_OP_MATH);
    if (wanted > HIPBLAS_XF32_XDL_MATH && gantry::capabilities().matrix == gantry::matrix_instructions::mfma)
      throw gantry::error(gantry::errc::unsupported, "mode is one of cuBLAS's, which hipBLAS refuses on AMD");
    state.math_mode = wanted;
  });
}

hipblasStatus_t hipblasGetMathMode(hipblasHandle_t handle, hipblasMath_t* mode) {
  return guarded([&] { required("mode", mode) = state_of(handle).math_mode; });
}

hipblasStatus_t hipblasSetWorkspace(hipblasHandle_t handle, void* workspace,
                                    size_t workspaceSizeInBytes) {  // NOLINT(*-naming)
  return guarded([&] {
    state_of(handle).workspace = {static_cast<std::byte*>(workspace), workspace != nullptr ? workspaceSizeInBytes : 0};
  });
}
