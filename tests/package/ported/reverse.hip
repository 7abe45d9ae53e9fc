// An ordinary HIP program. With -DHAS_BUG it lacks a barrier.
#include <hip/hip_runtime.h>

#include <numeric>
#include <vector>

__global__ void reverse(int* values) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = values[threadIdx.x];
#ifndef HAS_BUG
  __syncthreads();
#endif
  values[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

int main() {
  constexpr int n = 128, bytes = n * sizeof(int);
  std::vector<int> values(n), reversed(n);
  std::iota(values.begin(), values.end(), 0);
  int* on_device = nullptr;
  if (hipMalloc(&on_device, bytes) != hipSuccess) return 1;
  if (hipMemcpy(on_device, values.data(), bytes, hipMemcpyHostToDevice) != hipSuccess) return 1;
  reverse<<<1, n, bytes>>>(on_device);
  if (hipMemcpy(reversed.data(), on_device, bytes, hipMemcpyDeviceToHost) != hipSuccess) return 1;
  return std::equal(values.begin(), values.end(), reversed.rbegin()) ? 0 : 1;
}
