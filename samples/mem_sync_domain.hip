// A fence waits for every write in flight in its domain, other kernels' too. Putting a kernel whose writes are slow
// in the remote domain spares its neighbours' fences. It is meant for writes to other GPUs; here they go to the host.
#include <gantry/launch.hpp>

#include <iostream>
#include <vector>

__global__ void write_far(volatile int* far, int rounds) {
  for (int round = 1; round <= rounds; ++round) far[gantry::this_grid().thread_rank()] = round;
}

__global__ void count_with_fences(volatile int* count, int fences) {
  for (int i = 0; i < fences; ++i) {
    *count = *count + 1;
    __threadfence();
  }
}

int main() try {
  const gantry::device_capabilities& device = gantry::capabilities();
  if (device.mem_sync_domains < 2) {
    std::cout << device.name << " has no memory-sync domains.\n";
    return 0;
  }
  const int writers = 32 * 256, rounds = device.is_emulated ? 10 : 4000, fences = 500;
  const gantry::stream sender, worker;
  const gantry::buffer count(std::vector{0});
  const gantry::config one_thread(gantry::grid(1), gantry::block(1));
  int* far = nullptr;
  gantry::check(hipHostMalloc(&far, writers * sizeof(int)), "pinning host memory");
  gantry::launch(worker, one_thread, count_with_fences, count.data(), 0).wait();  // Loads it.

  for (const auto domain : {gantry::mem_sync_domain::standard, gantry::mem_sync_domain::remote}) {
    gantry::launch(sender, {gantry::grid(32), gantry::block(256), domain}, write_far, far, rounds);
    const float time = gantry::time_milliseconds(
        worker, [&] { gantry::launch(worker, one_thread, count_with_fences, count.data(), fences); });
    std::cout << (domain == gantry::mem_sync_domain::standard ? "off: " : "on:  ") << 1000 * time << " us\n";
    sender.wait();
  }
  const bool is_right = count.to_host()[0] == 2 * fences && far[writers - 1] == rounds;
  gantry::check(hipHostFree(far), "freeing host memory");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
