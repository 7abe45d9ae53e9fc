#include <gantry/blas.hpp>
#include <gantry/dnn.hpp>

#include <iostream>
#include <vector>

__global__ void count_up(float* x) { x[threadIdx.x] = static_cast<float>(threadIdx.x + 1); }

int main() try {
  const gantry::stream stream;
  const gantry::buffer<float> a(4), c(4);
  gantry::launch(stream, {gantry::grid(1), gantry::block(4)}, count_up, a.data());

  // C = A A, where A is 2 by 2 and column-major.
  using gantry::blas::op;
  gantry::blas::gemm(stream, op::none, op::none, 2, 2, 2, 1, a.data(), 2, a.data(), 2, 0, c.data(), 2);

  // Plan once, and run as often as you like. These rows have one element each, so all become 1.
  const gantry::tensor_layout rows(gantry::data_type::f32, {4, 1});
  const gantry::dnn::softmax_plan softmax({.axis = -1}, rows, rows);
  softmax.run(stream, a.data(), a.data());

  return c.to_host() == std::vector<float>{7, 10, 15, 22} && a.to_host() == std::vector<float>(4, 1) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
