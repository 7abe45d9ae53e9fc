// Trains a small GPT on the bytes of a text file, and then lets it write: `sample-train FILE [STEPS [tiny|small]]`.
// With no file it learns a few sentences.
#include <charconv>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>

#include "train.hpp"

namespace {

constexpr std::string_view sentences =
    "A grid has blocks. A block has warps. A warp has lanes. A lane has registers. A stream has launches. ";

std::vector<char> bytes_of(const std::filesystem::path& path) {
  std::vector<char> bytes(std::filesystem::file_size(path));
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
    throw std::runtime_error(path.string() + " cannot be read");
  return bytes;
}

int steps_of(std::string_view text) {
  int steps = 0;
  if (std::from_chars(text.begin(), text.end(), steps).ptr != text.end() || steps < 1)
    throw std::invalid_argument("STEPS is '" + std::string(text) + "', and must be a whole number above 0");
  return steps;
}

/// Each row of the last batch keeps its first bytes, and the model draws the others.
void write_samples(gantry::stream_ref stream, trainer::model& model) {
  using gantry::data_type, trainer::byte_values;
  const std::int64_t batch = model.size.batch, positions = model.size.positions;
  for (std::int64_t at = positions / 4; at < positions; ++at) {
    model.predict.launch(stream);
    gantry::dnn::sample(
        stream, {.temperature = 0.8f, .top_p = 0.9f, .seed = at},
        {model.logits + (at - 1) * byte_values, {data_type::f32, {batch, byte_values}, {positions * byte_values, 1}}},
        {model.tokens.data() + at, {data_type::s32, {batch}, {positions}}});
  }
  stream.wait();
  const std::vector<int> bytes = model.tokens.to_host();
  for (std::int64_t i = 0; i < std::min<std::int64_t>(batch, 4) * positions; ++i) {
    const char shown = bytes[i] < ' ' || bytes[i] == 127 ? ' ' : static_cast<char>(bytes[i]);
    std::cout << (i % positions == 0 ? "\n> " : "") << shown;
  }
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string size = argc > 3 ? argv[3] : gantry::capabilities().is_emulated || argc < 2 ? "tiny" : "small";
  if (argc > 4 || (size != "tiny" && size != "small")) throw std::invalid_argument("give FILE [STEPS [tiny|small]]");
  const trainer::sizes sizes = size == "tiny" ? trainer::tiny : trainer::small;
  const int steps = argc > 2 ? steps_of(argv[2]) : size == "tiny" ? 40 : 1000;
  const std::vector<char> text = argc > 1 ? bytes_of(argv[1]) : std::vector(sentences.begin(), sentences.end());
  if (std::ssize(text) <= sizes.positions)
    throw std::invalid_argument("the text must be longer than " + std::to_string(sizes.positions) + " bytes");

  const gantry::stream stream;
  trainer::model model(sizes, text);
  std::vector<float> losses;
  for (int step = 1; step <= steps; ++step) {
    model.train.launch(stream);
    if (step != 1 && step != steps && step % std::max(steps / 10, 1) != 0) continue;
    stream.wait();
    losses.push_back(model.loss.to_host()[0]);
    std::cout << "step " << std::setw(6) << step << ", loss " << std::fixed << losses.back() << '\n' << std::flush;
  }
  write_samples(stream, model);
  if (argc < 2 && !(losses.back() < losses.front() / 2)) throw std::runtime_error("the loss has not fallen by half");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
