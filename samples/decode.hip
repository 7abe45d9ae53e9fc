// Decodes a batch with a whole model in one task graph, with bf16 weights and then with 4-bit ones. It checks a small
// model against f64. On a GPU it then times one of Llama's sizes: `sample-decode`, or `sample-decode 8b`.
#include <iostream>

#include "decode_reference.hpp"

namespace {

constexpr gantry::dnn::sample_attributes sampling{.temperature = 0.8f, .top_k = 10, .top_p = 0.9f};

void check_tokens(gantry::stream_ref stream, bool has_4_bits) {
  decoder::sizes size = decoder::tiny;
  size.sequences = 3;
  size.is_paged = true;
  decoder::model model(size, has_4_bits, sampling);
  std::vector<decoder::checker> checkers;
  checkers.reserve(size.sequences);
  for (int sequence = 0; sequence < size.sequences; ++sequence) checkers.emplace_back(model, sequence);
  model.start(1);
  for (int count = 0; count < 2; ++count) {
    const std::vector<decoder::progress> before = model.now.to_host();
    model.tasks.launch(stream).wait();
    for (int sequence = 0; sequence < size.sequences; ++sequence) {
      const double error = checkers[sequence].check(before[sequence].token);
      const int token = model.now.to_host()[sequence].token;
      std::cout << (has_4_bits ? "s4:   " : "bf16: ") << "sequence " << sequence << " draws token " << token
                << ", with an error of " << 100 * error << "%\n";
      const std::vector<float> logits = checkers[sequence].logits.to_host();
      if (std::ranges::count_if(logits, [&](float each) { return each > logits.at(token); }) >= sampling.top_k)
        throw std::runtime_error("that token is not among the likeliest");
    }
  }
}

void time_tokens(gantry::stream_ref stream, decoder::sizes size, int sequences, bool has_4_bits) {
  constexpr int tokens = 100;
  size.sequences = sequences;
  size.is_paged = true;
  decoder::model model(size, has_4_bits, sampling);
  model.start(1);
  model.tasks.launch(stream).wait();
  const float milliseconds = gantry::time_milliseconds(stream, [&] {
    for (int token = 0; token < tokens; ++token) model.tasks.launch(stream);  // The host never waits for a token.
  });
  if (sequences == 1) std::cout << model.tasks.report();
  std::cout << (has_4_bits ? "s4:   " : "bf16: ") << 1e3 * tokens * sequences / milliseconds
            << " tokens a second in a batch of " << sequences << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string size = argc > 1 ? argv[1] : "1b";
  if (argc > 2 || (size != "1b" && size != "8b")) throw std::invalid_argument("give 1b, 8b or nothing");
  const gantry::stream stream;
  for (const bool has_4_bits : {false, true}) {
    check_tokens(stream, has_4_bits);
    if (gantry::capabilities().is_emulated) continue;
    for (const int sequences : {1, 8})
      time_tokens(stream, size == "8b" ? decoder::llama_8b : decoder::llama_1b, sequences, has_4_bits);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
