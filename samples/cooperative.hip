// A cooperative launch keeps every block resident, so a barrier can stand where a new launch would.
#include <gantry/launch.hpp>

#include <iostream>
#include <numeric>
#include <vector>

/// Each step moves every value one place to the left, from one half of `ring` into the other.
__global__ void rotate(int* ring, int first_step, int steps) {
  const gantry::grid_group grid = gantry::this_grid();
  const std::int64_t n = grid.thread_count(), i = grid.thread_rank();
  for (int step = first_step; step < first_step + steps; ++step) {
    if (step > first_step) grid.sync();
    ring[(step + 1) % 2 * n + i] = ring[step % 2 * n + (i + 1) % n];
  }
}

int main() try {
  const gantry::device_capabilities& device = gantry::capabilities();
  if (!device.has_cooperative_launch) {
    std::cout << device.name << " has no cooperative launch.\n";
    return 0;
  }
  const int steps = 200, n = device.multiprocessors * 256;
  const gantry::stream stream;
  const gantry::config plain(gantry::grid(device.multiprocessors), gantry::block(256));
  std::vector<int> start(2 * n);
  std::iota(start.begin(), start.end(), 0);
  const gantry::buffer by_launches(start), by_barriers(start);
  gantry::launch(stream, plain.with(gantry::cooperative()), rotate, nullptr, 0, 0).wait();  // Loads the kernel.

  const float off = gantry::time_milliseconds(stream, [&] {
    for (int step = 0; step < steps; ++step) gantry::launch(stream, plain, rotate, by_launches.data(), step, 1);
  });
  const float on = gantry::time_milliseconds(
      stream, [&] { gantry::launch(stream, plain.with(gantry::cooperative()), rotate, by_barriers.data(), 0, steps); });

  std::cout << "off: " << 1000 * off << " us\non:  " << 1000 * on << " us\n";
  return by_barriers.to_host() == by_launches.to_host() && by_barriers.to_host()[0] == steps ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
