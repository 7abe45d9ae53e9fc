// A graph replays many launches for the price of one, across streams too, and takes new arguments in place.
#include <gantry/launch.hpp>

#include <iostream>
#include <vector>

__global__ void add(int* x, int amount) { x[threadIdx.x] += amount; }

int main() try {
  const gantry::stream stream, side;
  const gantry::buffer left(std::vector(32, 0)), right(std::vector(32, 0));
  const gantry::config config(gantry::grid(1), gantry::block(32));

  const auto enqueue = [&](int amount) {
    side.wait_for(stream);  // Fork,
    for (int step = 0; step < 100; ++step) {
      gantry::launch(stream, config, add, left.data(), amount);
      gantry::launch(side, config.with(gantry::priority::highest()), add, right.data(), -amount);
    }
    stream.wait_for(side);  // and join.
  };

  gantry::graph graph = gantry::capture(stream, [&] { enqueue(1); });
  graph.launch(stream).wait();
  std::cout << "off: " << 1000 * gantry::time_milliseconds(stream, [&] { enqueue(1); }) << " us\n";
  std::cout << "on:  " << 1000 * gantry::time_milliseconds(stream, [&] { graph.launch(stream); }) << " us\n";

  graph.update(stream, [&] { enqueue(10); });
  graph.launch(stream).wait();
  return left.to_host() == std::vector(32, 1300) && right.to_host() == std::vector(32, -1300) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
