// Steps say what they read and write, and the task graph finds their order. Pipe the output to `dot -Tsvg` to see it.
#include <gantry/dnn.hpp>
#include <gantry/launch.hpp>

#include <algorithm>
#include <iostream>

__global__ void scale_elements(const float* x, float* y, float factor) {
  gantry::wait_for_previous_launch();
  const std::int64_t i = gantry::this_grid().thread_rank();
  y[i] = factor * x[i];
}
constexpr gantry::declared_kernel scale(scale_elements, gantry::block(256), gantry::dependent_launch());

int main() try {
  constexpr std::int64_t n = 1024;
  const gantry::stream stream;
  const gantry::pinned_buffer first(std::vector(n, 1.0f)), second(std::vector(n, -2.0f));
  const gantry::pinned_buffer<float> result(n);
  const gantry::buffer<float> x(n), y(n), z(n);

  gantry::task_graph tasks;
  const auto add_steps = [&](const gantry::pinned_buffer<float>& input) {
    tasks.add("upload", gantry::reads(input), gantry::writes(x),
              [&](gantry::stream_ref s) { gantry::copy_async(s, input, x); });
    tasks.add("scale", gantry::reads(x), gantry::writes(y),
              [&](gantry::stream_ref s) { gantry::launch(s, gantry::grid(n / 256), scale, x.data(), y.data(), 3); });
    tasks.add("relu", gantry::reads(x), gantry::writes(z), [&](const gantry::context& on) {
      gantry::dnn::unary(on, {gantry::dnn::unary_function::relu}, {x.data(), {n}}, {z.data(), {n}});
    });
    tasks.add("add", gantry::reads(z), gantry::writes(y), [&](const gantry::context& on) {
      gantry::dnn::binary(on, {}, {y.data(), {n}}, {z.data(), {n}}, {y.data(), {n}});
    });
    tasks.add("download", gantry::reads(y), gantry::writes(result),
              [&](gantry::stream_ref s) { gantry::copy_async(s, y, result); });
  };

  add_steps(first);
  tasks.launch(stream).wait();
  std::cout << tasks.to_dot();
  std::cerr << tasks.report();
  if (std::ranges::count(result, 4) != n) return 1;

  tasks.update(stream, [&] { add_steps(second); });
  tasks.launch(stream).wait();
  return std::ranges::count(result, -6) == n ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
