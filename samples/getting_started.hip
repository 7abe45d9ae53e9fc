// The steps of docs/getting-started.md: from one plain launch to a graph that also holds an operation of the suite.
#include <gantry/dnn.hpp>
#include <gantry/launch.hpp>

#include <algorithm>
#include <iostream>
#include <vector>

__global__ void add(float* x, int n, float amount) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < static_cast<unsigned>(n)) x[i] += amount;
}

int main() try {
  const int n = 1000;
  const gantry::stream stream;
  const gantry::buffer<float> x(std::vector<float>(n, 0));

  const gantry::config config(gantry::grid_covering(n, 256), gantry::block(256));
  gantry::launch(stream, config, add, x.data(), n, 1.0f);

  const auto urgent_add = gantry::prepare(config.with(gantry::priority::highest()), add);
  urgent_add(stream, x.data(), n, -4.0f);
  std::cout << urgent_add.report();

  gantry::dnn::unary(stream, {gantry::dnn::unary_function::abs}, {x.data(), {n}}, {x.data(), {n}});

  const gantry::graph step = gantry::capture(stream, [&] {
    urgent_add(stream, x.data(), n, -1.0f);
    gantry::dnn::unary(stream, {gantry::dnn::unary_function::square}, {x.data(), {n}}, {x.data(), {n}});
  });
  for (int i = 0; i < 3; ++i) step.launch(stream);
  const std::vector<float> result = x.to_host(stream);  // 3 becomes 4, then 9, and then 64.

  return std::ranges::count(result, 64.0f) == n ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
