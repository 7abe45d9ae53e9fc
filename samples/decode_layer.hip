// Decodes a token through one layer, as one graph: with bf16 weights, and then with 4-bit ones.
#include <iostream>

#include "decode_layer_reference.hpp"

int main() try {
  const decoder::sizes size =
      gantry::capabilities().is_emulated ? decoder::sizes{256, 384, 4, 2, 300} : decoder::sizes{};
  const gantry::stream stream;
  bool is_right = true;
  for (const bool has_4_bits : {false, true}) {
    const decoder::layer layer(size, has_4_bits);
    const gantry::graph step = gantry::capture(stream, [&] { layer.enqueue(stream); });
    step.launch(stream).wait();
    const float time = gantry::time_milliseconds(stream, [&] { step.launch(stream); });

    const double error = decoder::error_of(layer, decoder::expected_of(layer));
    is_right &= error < decoder::allowed_error;
    if (!has_4_bits) std::cout << layer.attention.launches().at(0);  // Where there are clusters, one shares the keys.
    std::cout << (has_4_bits ? "s4:   " : "bf16: ") << 1000 * time << " us, with an error of " << 100 * error << "%\n";
  }
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
