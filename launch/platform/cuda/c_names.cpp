// In C and C++, HIP's names are macros for CUDA's. Fortran binds to symbols, so the C libraries export these.
#include <cuda_runtime_api.h>

extern "C" {

cudaError_t hipMalloc(void** memory, size_t bytes) { return cudaMalloc(memory, bytes); }
cudaError_t hipFree(void* memory) { return cudaFree(memory); }
cudaError_t hipMemset(void* to, int byte, size_t bytes) { return cudaMemset(to, byte, bytes); }
cudaError_t hipDeviceSynchronize() { return cudaDeviceSynchronize(); }
cudaError_t hipStreamCreate(cudaStream_t* stream) { return cudaStreamCreate(stream); }
cudaError_t hipStreamDestroy(cudaStream_t stream) { return cudaStreamDestroy(stream); }
cudaError_t hipStreamSynchronize(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t hipMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpy(to, from, bytes, kind);
}
}
