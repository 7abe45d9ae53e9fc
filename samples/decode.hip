// Decodes with a whole model in one task graph, with bf16 weights and then with 4-bit ones. It checks a small model
// against f64. On a GPU it then times one of Llama's sizes: `sample-decode`, or `sample-decode 8b`.
#include <iostream>

#include "decode_reference.hpp"

namespace {

void check_tokens(gantry::stream_ref stream, bool has_4_bits) {
  decoder::model model(decoder::tiny, has_4_bits);
  decoder::checker checker(model);
  model.start(1);
  for (int token = 1, count = 0; count < 3; ++count) {
    model.tasks.launch(stream).wait();
    const double error = checker.check(token);
    token = model.now.to_host()[0].token;
    std::cout << (has_4_bits ? "s4:   " : "bf16: ") << "token " << token << ", with an error of " << 100 * error
              << "%\n";
    const std::vector<float> logits = model.logits.to_host();
    if (logits.at(token) != std::ranges::max(logits)) throw std::runtime_error("that token is not the likeliest");
  }
}

void time_tokens(gantry::stream_ref stream, const decoder::sizes& size, bool has_4_bits) {
  constexpr int tokens = 100;
  decoder::model model(size, has_4_bits);
  model.start(1);
  model.tasks.launch(stream).wait();
  const float milliseconds = gantry::time_milliseconds(stream, [&] {
    for (int token = 0; token < tokens; ++token) model.tasks.launch(stream);  // The host never waits for a token.
  });
  std::cout << model.tasks.report() << (has_4_bits ? "s4:   " : "bf16: ") << 1e3 * tokens / milliseconds
            << " tokens a second, reading "
            << static_cast<double>(model.bytes_per_token()) * tokens / milliseconds / 1e6 << " GB/s\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string size = argc > 1 ? argv[1] : "1b";
  if (argc > 2 || (size != "1b" && size != "8b")) throw std::invalid_argument("give 1b, 8b or nothing");
  const gantry::stream stream;
  for (const bool has_4_bits : {false, true}) {
    check_tokens(stream, has_4_bits);
    if (!gantry::capabilities().is_emulated)
      time_tokens(stream, size == "8b" ? decoder::llama_8b : decoder::llama_1b, has_4_bits);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
