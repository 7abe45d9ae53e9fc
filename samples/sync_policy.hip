// By default a wait spins, and so costs a CPU core. A blocking wait sleeps, and wakes a little later.
#include <gantry/launch.hpp>

#include <chrono>
#include <ctime>
#include <iostream>
#include <vector>

__global__ void keep_busy(long long cycles, int* finished) {
  if (threadIdx.x != 0) return;
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
  atomicAdd(finished, 1);
}

int main() try {
  const gantry::device_capabilities& device = gantry::capabilities();
  if (!device.has_sync_policy) {
    std::cout << device.name << " has no sync policy.\n";
    return 0;
  }
  const gantry::stream stream;
  const gantry::buffer finished(std::vector{0});
  const gantry::config one_thread(gantry::grid(1), gantry::block(1));
  gantry::launch(stream, one_thread, keep_busy, 0, finished.data()).wait();  // Loads it.

  for (const gantry::sync_policy policy : {gantry::sync_policy::spin, gantry::sync_policy::blocking}) {
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t cpu_start = std::clock();
    gantry::launch(stream, one_thread.with(policy), keep_busy, 100'000'000, finished.data()).wait();

    const std::chrono::duration<double, std::milli> waited = std::chrono::steady_clock::now() - start;
    const double cpu_milliseconds = 1000.0 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
    std::cout << (policy == gantry::sync_policy::spin ? "off: " : "on:  ") << cpu_milliseconds
              << " ms of CPU in a wait of " << waited.count() << " ms\n";
  }
  return finished.to_host()[0] == 3 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
