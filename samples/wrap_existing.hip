// Plain HIP code that adopts Gantry for one launch. Its memory, stream and events stay its own.
#include <gantry/launch.hpp>

#include <iostream>
#include <vector>

__global__ void square(const int* in, int* out, int n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < static_cast<unsigned>(n)) out[i] = in[i] * in[i];
}

int main() try {
  const int n = 1 << 16;
  const dim3 grid(n / 256), block(256);
  std::vector<int> values(n, 7);
  int *in = nullptr, *out = nullptr;
  hipStream_t stream = nullptr;
  hipEvent_t start = nullptr, stop = nullptr;
  gantry::check(hipStreamCreate(&stream), "hipStreamCreate");
  gantry::check(hipEventCreate(&start), "hipEventCreate");
  gantry::check(hipEventCreate(&stop), "hipEventCreate");
  gantry::check(hipMalloc(&in, n * sizeof(int)), "hipMalloc");
  gantry::check(hipMalloc(&out, n * sizeof(int)), "hipMalloc");
  gantry::check(hipMemcpy(in, values.data(), n * sizeof(int), hipMemcpyHostToDevice), "hipMemcpy");

  // The one launch. It is checked now, and can carry a hint that each vendor applies or drops.
  const auto plain = gantry::config(gantry::grid(grid), gantry::block(block));
  gantry::launch(stream, plain, square, in, out, n);

  for (const bool has_hint : {false, true}) {
    gantry::check(hipEventRecord(start, stream), "hipEventRecord");
    gantry::launch(stream, has_hint ? plain.with(gantry::priority::highest()) : plain, square, in, out, n);
    gantry::check(hipEventRecord(stop, stream), "hipEventRecord");
    std::cout << (has_hint ? "on:  " : "off: ") << 1000 * gantry::elapsed_milliseconds(start, stop) << " us\n";
  }

  gantry::check(hipMemcpy(values.data(), out, n * sizeof(int), hipMemcpyDeviceToHost), "hipMemcpy");
  for (int* memory : {in, out}) gantry::check(hipFree(memory), "hipFree");
  for (hipEvent_t event : {start, stop}) gantry::check(hipEventDestroy(event), "hipEventDestroy");
  gantry::check(hipStreamDestroy(stream), "hipStreamDestroy");
  return values == std::vector(n, 49) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
