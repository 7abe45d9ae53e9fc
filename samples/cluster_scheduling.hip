// A cluster's blocks can be spread over as many multiprocessors as possible, or put wherever there is room.
// Neither changes the result, and which is faster depends on the kernel: measure.
#include <gantry/launch.hpp>

#include <iostream>
#include <optional>
#include <vector>

__global__ void take_from_the_next_block(int* out) {
  const gantry::cluster_group blocks = gantry::this_cluster();
  __shared__ int value;
  if (threadIdx.x == 0) value = blocks.block_rank();
  blocks.sync();
  if (threadIdx.x == 0) out[blockIdx.x] = *blocks.map(&value, (blocks.block_rank() + 1) % blocks.block_count());
  blocks.sync();  // No block may return while it is being read.
}

int main() try {
  const gantry::device_capabilities& device = gantry::capabilities();
  if (!device.has_cluster_scheduling) {
    std::cout << device.name << " has no cluster scheduling.\n";
    return 0;
  }
  const int size = 8, blocks = size * 16 * device.multiprocessors;
  const gantry::stream stream;
  std::vector<int> expected(blocks);
  for (int i = 0; i < blocks; ++i) expected[i] = (i + 1) % size;

  bool is_right = true;
  const auto time = [&](const char* name, std::optional<gantry::cluster_scheduling> policy) {
    const gantry::buffer out(std::vector(blocks, -1));
    const gantry::config config(gantry::grid(blocks), gantry::block(128), gantry::cluster(size), policy);
    const auto run = [&] { gantry::launch(stream, config, take_from_the_next_block, out.data()); };
    run();
    std::cout << name << 1000 * gantry::time_milliseconds(stream, run) << " us\n";
    is_right &= out.to_host() == expected;
  };
  time("off:                ", std::nullopt);
  time("on, spread:         ", gantry::cluster_scheduling::spread);
  time("on, load balancing: ", gantry::cluster_scheduling::load_balancing);
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
