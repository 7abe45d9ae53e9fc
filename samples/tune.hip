// tune times candidate configs, and skips those that would be refused. Give a path to keep the result.
#include <gantry/launch.hpp>

#include <iostream>
#include <optional>
#include <vector>

__global__ void double_all(float* x, std::int64_t n) {
  const std::int64_t i = gantry::this_grid().thread_rank();
  if (i < n) x[i] *= 2;
}

int main(int argc, char** argv) try {
  const int n = gantry::capabilities().is_emulated ? 1 << 12 : 1 << 22;
  const std::vector ones(n, 1.0f);
  const gantry::stream stream;
  const gantry::buffer x(ones);

  std::vector<gantry::config> shapes;
  for (const int threads : {32, 128, 512, 2048})
    shapes.emplace_back(gantry::grid_covering(n, threads), gantry::block(threads));
  const std::vector<std::optional<gantry::cluster>> clusters{std::nullopt, gantry::cluster(2)};

  const gantry::tuning what{.candidates = gantry::combinations({}, shapes, clusters),
                            .restore = [&] { x.copy_from(ones, stream); },
                            .file = argc > 1 ? argv[1] : "",
                            .problem = "n=" + std::to_string(n)};
  const gantry::tuning_result result = gantry::tune(stream, what, double_all, x.data(), n);
  std::cout << result;

  const auto time = [&](const gantry::config& config) {
    return 1000 * gantry::time_milliseconds(stream, [&] { gantry::launch(stream, config, double_all, x.data(), n); });
  };
  std::cout << "off: " << time(shapes[0]) << " us\non:  " << time(result.best) << " us\n";
  return x.to_host() == std::vector(n, 4.0f) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
