// An urgent launch takes the next free places on the device, ahead of another kernel's waiting blocks.
// It evicts nothing that is running, so it helps beside many short blocks, and not beside a few long ones.
#include <gantry/launch.hpp>

#include <chrono>
#include <iostream>
#include <vector>

__global__ void keep_busy(long long cycles, int* finished) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
  if (threadIdx.x == 0) atomicAdd(finished, 1);
}

int main() try {
  const gantry::device_capabilities& device = gantry::capabilities();
  if (!device.has_launch_priority) {
    std::cout << device.name << " has no priority on a launch; use gantry::stream(gantry::priority::highest()).\n";
    return 0;
  }
  const int batch_blocks = device.is_emulated ? 8 : 3200 * device.multiprocessors;
  const gantry::stream batch, requests;
  const gantry::buffer finished(std::vector{0});
  gantry::launch(requests, {gantry::grid(1), gantry::block(1)}, keep_busy, 0, finished.data()).wait();  // Loads it.

  for (const gantry::priority level : {gantry::priority(0), gantry::priority::highest()}) {
    gantry::launch(batch, {gantry::grid(batch_blocks), gantry::block(256)}, keep_busy, 20'000, finished.data());

    const auto start = std::chrono::steady_clock::now();
    gantry::launch(requests, {gantry::grid(32), gantry::block(256), level}, keep_busy, 0, finished.data()).wait();
    const std::chrono::duration<double, std::micro> latency = std::chrono::steady_clock::now() - start;

    std::cout << (level.level() == 0 ? "off: " : "on:  ") << latency.count() << " us\n";
    batch.wait();
  }
  return finished.to_host()[0] == 1 + 2 * (batch_blocks + 32) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
