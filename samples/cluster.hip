// A cluster lets several blocks share one row, and meet in shared memory instead of in a second kernel.
#include <gantry/launch.hpp>

#include <iostream>
#include <vector>

constexpr int threads = 256;

__global__ void sum_rows(const int* x, int columns, int* sums) {
  const gantry::cluster_group blocks = gantry::this_cluster();
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;
  blocks.sync();  // Every block has started, so its shared memory may be touched.

  int own = 0;
  for (int i = blocks.block_rank() * threads + threadIdx.x; i < columns; i += blocks.block_count() * threads) {
    own += x[blockIdx.y * columns + i];
  }
  for (int distance = 1; distance < gantry::warp_size(); distance *= 2) own += __shfl_xor(own, distance);
  if (threadIdx.x % gantry::warp_size() == 0) atomicAdd(blocks.map(&total, 0), own);

  blocks.sync();
  if (blocks.block_rank() == 0 && threadIdx.x == 0) sums[blockIdx.y] = total;
}

int main() try {
  const gantry::device_capabilities& device = gantry::capabilities();
  if (!device.has_clusters()) {
    std::cout << device.name << " has no clusters.\n";
    return 0;
  }
  const int rows = 8, columns = 1 << 18;  // Too few rows to fill a GPU with a block each.
  const gantry::stream stream;
  const gantry::buffer x(std::vector(rows * columns, 1));

  bool is_right = true;
  for (const int size : {1, 8}) {
    const gantry::buffer sums(std::vector(rows, 0));
    const auto sum =
        gantry::prepare({gantry::grid(size, rows), gantry::block(threads), gantry::cluster(size)}, sum_rows);
    const auto run = [&] { sum(stream, x.data(), columns, sums.data()); };
    run();
    std::cout << (size == 1 ? "off: " : "on:  ") << 1000 * gantry::time_milliseconds(stream, run) << " us\n";
    is_right &= sums.to_host() == std::vector(rows, columns);
  }
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
