#include "bench/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <random>

#include "launch/core/message.hpp"

namespace gantry::bench {
namespace {

using detail::concatenate;
using names = std::vector<std::string>;

constexpr int token_counts[] = {1, 8, 32, 128, 512, 2048, 8192};

/// It uses the generator's bits alone, since the standard's distributions differ from library to library.
class random_sizes {
 public:
  /// A multiple of `step`, uniform in its logarithm.
  std::int64_t between(double low, double high, int step = 1) {
    return std::lround(low * std::pow(high / low, static_cast<double>(bits_()) * 0x1p-32) / step) * step;
  }

  const char* type() { return bits_() % 2 == 0 ? "bf16" : "f16"; }

 private:
  std::mt19937 bits_{2024};
};

std::string shape_of(std::initializer_list<std::int64_t> extents) { return detail::join(extents, "x"); }

/// Llama 3 8B's projections: to the heads, from them, and the MLP's two.
names gemm_cases(random_sizes& random) {
  names all;
  for (const int tokens : token_counts) {
    for (const auto& [outputs, inputs] : {std::pair{6144, 4096}, {4096, 4096}, {28672, 4096}, {4096, 14336}})
      all.push_back("gemm/bf16/" + shape_of({outputs, tokens, inputs}));
  }
  for (int i = 0; i < 16; ++i) {
    const int step = i % 8 == 7 ? 1 : 8;
    const std::string shape =
        shape_of({random.between(64, 8192, step), random.between(64, 8192, step), random.between(64, 8192, step)});
    all.push_back(concatenate("gemm/", random.type(), '/', shape, '/', std::array{"tn", "nn", "nt", "tt"}.at(i % 4)));
  }
  return all;
}

names norm_cases(random_sizes& random) {
  names all;
  for (const int tokens : token_counts) all.push_back("rms_norm/bf16/" + shape_of({tokens, 4096}));
  for (const char* image : {"64x112x112", "64x56x56", "512x28x28", "256x14x14", "2048x7x7"})
    all.push_back(concatenate("batch_norm_training/bf16/32x", image));
  for (int i = 0; i < 12; ++i) {
    const std::string shape = shape_of({random.between(16, 16384), random.between(64, 16384, 8)});
    all.push_back(concatenate(std::array{"rms_norm/", "layer_norm/", "softmax/"}.at(i % 3), random.type(), '/', shape));
  }
  return all;
}

names attention_cases(random_sizes& random) {
  names all;
  for (const int tokens : {128, 512, 2048, 8192})
    all.push_back("attention_causal/bf16/" + shape_of({1, 32, tokens, 128}) + "/kv8");
  for (const auto& [batches, tokens] : {std::pair{1, 512}, {1, 8192}, {8, 2048}, {64, 1024}})
    all.push_back("attention_decode/bf16/" + shape_of({batches, 32, tokens, 128}));
  for (int i = 0; i < 6; ++i) {
    const std::string shape =
        shape_of({random.between(1, 8), random.between(4, 32), random.between(128, 4096), i % 3 == 0 ? 64 : 128});
    all.push_back(concatenate(i % 2 == 0 ? "attention/" : "attention_causal/", random.type(), '/', shape));
  }
  return all;
}

/// ResNet-50's 23 distinct layers, for 32 images.
names convolution_cases(random_sizes& random) {
  names all{"conv/bf16/32x3x224x224/k7s2o64"};
  const auto add = [&](int channels, int side, int window, int stride, int outputs) {
    all.push_back(
        concatenate("conv/bf16/", shape_of({32, channels, side, side}), "/k", window, 's', stride, 'o', outputs));
  };
  add(64, 56, 1, 1, 64);
  for (int width = 64, side = 56; width <= 512; width *= 2, side /= 2) {
    if (width > 64) {
      add(2 * width, 2 * side, 1, 1, width);
      add(width, 2 * side, 3, 2, width);
      add(2 * width, 2 * side, 1, 2, 4 * width);
    }
    add(width, side, 3, 1, width);
    add(width, side, 1, 1, 4 * width);
    add(4 * width, side, 1, 1, width);
  }
  for (int i = 0; i < 6; ++i) {
    const std::string shape =
        shape_of({random.between(2, 64), random.between(16, 512, 8), random.between(8, 96), random.between(8, 96)});
    const std::int64_t outputs = random.between(16, 512, 8);
    all.push_back(concatenate("conv/", random.type(), '/', shape, "/k", 1 + i % 3 * 2, 'o', outputs));
  }
  return all;
}

}  // namespace

std::vector<sweep_family> sweep_families(bool is_emulated) {
  if (is_emulated) {
    return {{"GEMM", {"gemm/bf16/96x1x64", "gemm/f16/40x24x56/nt"}},
            {"norms", {"rms_norm/bf16/8x256"}},
            {"attention", {"attention_causal/bf16/1x2x16x64/kv1"}},
            {"convolution", {"conv/bf16/1x8x6x6/k3s2o16"}}};
  }
  random_sizes random;
  return {{"GEMM", gemm_cases(random)},
          {"norms", norm_cases(random)},
          {"attention", attention_cases(random)},
          {"convolution", convolution_cases(random)}};
}

void print_summary(std::ostream& out, const std::vector<sweep_family>& families,
                   const std::map<std::string, double>& ratios) {
  for (const auto& [family, cases] : families) {
    std::vector<std::pair<double, std::string>> measured;
    double logarithms = 0;
    for (const std::string& name : cases) {
      if (!ratios.contains(name)) continue;
      measured.emplace_back(ratios.at(name), name);
      logarithms += std::log(ratios.at(name));
    }
    out << '\n' << family << ": " << measured.size() << " of " << cases.size() << " shapes have a peer";
    if (!measured.empty())
      out << concatenate(std::fixed, std::setprecision(3), "; the geometric mean of vs_peer is ",
                         std::exp(logarithms / static_cast<double>(measured.size())), ", and the worst are");
    std::ranges::sort(measured);
    measured.resize(std::min<std::size_t>(measured.size(), 5));
    for (const auto& [ratio, name] : measured)
      out << concatenate(std::fixed, std::setprecision(3), "\n  ", ratio, "  ", name);
    out << '\n';
  }
}

}  // namespace gantry::bench
