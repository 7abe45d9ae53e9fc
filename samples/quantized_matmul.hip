// A layer with 4-bit weights: quantise them once, into the layout that MatMul reads fastest, and then multiply.
#include <gantry/dnn.hpp>

#include <cmath>
#include <iostream>
#include <vector>

int main() try {
  using gantry::bf16;
  using gantry::data_type;
  namespace dnn = gantry::dnn;
  const std::int64_t m = 4, n = 96, k = 256;
  std::vector<bf16> trained(k * n);
  for (std::size_t i = 0; i < trained.size(); ++i) trained[i] = bf16(std::sin(static_cast<double>(i * i)));

  const gantry::stream stream;
  const gantry::buffer x(std::vector(m * k, bf16(0.125f))), w(trained);
  const gantry::buffer<float> y(m * n), exact(m * n);

  // Each 128 weights along K share a scale, which is computed from them.
  const dnn::quantization_attributes blocks{.qtype = dnn::quantization_type::per_block, .axis = 0, .block_size = 128};
  const dnn::matmul_attributes layer{.block_size = 128};
  const gantry::tensor_layout packed = dnn::prepacked_layout(layer, {data_type::s4, {k, n}});
  const gantry::buffer<std::byte> codes(packed.size_bytes());
  const gantry::buffer<bf16> scale_values(k / 128 * n);
  const gantry::tensor_view weights(codes.data(), packed), scales(scale_values.data(), {k / 128, n});
  dnn::quantize_to_fit(stream, blocks, {w.data(), {k, n}}, weights, scales);

  dnn::matmul(stream, layer,
              {.src = {x.data(), {m, k}}, .weights = weights, .dst = {y.data(), {m, n}}, .weight_scales = scales});

  dnn::matmul(stream, {}, {{x.data(), {m, k}}, {w.data(), {k, n}}, {exact.data(), {m, n}}});
  const std::vector<float> got = y.to_host(), wanted = exact.to_host();
  double errors = 0, squares = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    errors += std::pow(got[i] - wanted[i], 2);
    squares += std::pow(wanted[i], 2);
  }
  const double error = std::sqrt(errors / squares);
  std::cout << "weights: " << w.size_bytes() << " bytes in bf16, " << codes.size_bytes() + scale_values.size_bytes()
            << " in s4 with scales; the result differs by " << 100 * error << "%\n";
  return error < 0.1 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
