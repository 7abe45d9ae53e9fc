// A dependent launch starts while the kernel before it still runs, and waits only where it needs its results.
#include <gantry/launch.hpp>

#include <iostream>
#include <vector>

__global__ void add_one(int* x) {
  gantry::allow_next_launch();
  const std::int64_t i = gantry::this_grid().thread_rank();  // Whatever needs no earlier result goes before the wait.
  gantry::wait_for_previous_launch();
  x[i] += 1;
}

int main() try {
  const gantry::device_capabilities& device = gantry::capabilities();
  if (!device.has_dependent_launch) {
    std::cout << device.name << " has no dependent launch.\n";
    return 0;
  }
  const int steps = 200, n = device.multiprocessors * 256;
  const gantry::stream stream;
  const gantry::buffer x(std::vector(n, 0));

  for (const bool is_on : {false, true}) {
    const gantry::config config(gantry::grid(n / 256), gantry::block(256), gantry::dependent_launch(is_on));
    // In a graph, since on a stream the host could not launch fast enough for it to show.
    const gantry::graph chain = gantry::capture(stream, [&] {
      for (int step = 0; step < steps; ++step) gantry::launch(stream, config, add_one, x.data());
    });
    chain.launch(stream);
    const float time = gantry::time_milliseconds(stream, [&] { chain.launch(stream); });
    std::cout << (is_on ? "on:  " : "off: ") << 1000 * time / steps << " us a kernel\n";
  }
  return x.to_host() == std::vector(n, 4 * steps) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
