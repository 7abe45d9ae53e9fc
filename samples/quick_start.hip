#include <gantry/launch.hpp>

#include <iostream>
#include <vector>

__global__ void scale(float* x, std::int64_t n, float by) {
  const std::int64_t i = gantry::this_grid().thread_rank();
  if (i < n) x[i] *= by;
}

int main() try {
  const int n = 100'000;
  const gantry::stream stream;
  const gantry::buffer<float> x(std::vector<float>(n, 21));

  const int blocks_per_cluster = gantry::capabilities().has_clusters() ? 4 : 1;
  const auto config = gantry::config(gantry::grid_covering(n, 256, blocks_per_cluster), gantry::block(256),
                                     gantry::cluster(blocks_per_cluster), gantry::priority::highest());
  gantry::launch(stream, config, scale, x.data(), x.size(), 2).wait();

  std::cout << gantry::prepare(config, scale).report();  // Each attribute: applied or dropped, and why.
  return x.to_host() == std::vector<float>(n, 42) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
