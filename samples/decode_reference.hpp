// The same model in f64, by the plainest loops. It uses none of the suite's operations.
#pragma once

#include <algorithm>
#include <numeric>

#include "decode.hpp"

namespace decoder {

using numbers = std::vector<double>;

inline numbers on_host(gantry::buffer_view<const bf16> values) {
  const std::vector<bf16> narrow = values.to_host();
  numbers wide(narrow.size());
  std::ranges::transform(narrow, wide.begin(), [](bf16 value) { return float(value); });
  return wide;
}

/// Adds W x to y. A large model's weights would take too long to fetch, so a thread of the device sums each row.
inline numbers project(const projection& by, const numbers& x, numbers y = {}) {
  y.resize(by.outputs);
  const buffer inputs(x), sums(y);
  const auto sum_row = [] __device__(std::int64_t n, std::int64_t k, const bf16* wide, const std::byte* codes,
                                     const bf16* scales, const double* from, double* to) {
    const std::int64_t row = gantry::this_grid().thread_rank();
    if (row >= n) return;
    double sum = to[row];
    for (std::int64_t at = row * k; at < (row + 1) * k; ++at) {
      const auto code = [&] { return ((static_cast<int>(codes[at / 2]) >> at % 2 * 4 & 15) ^ 8) - 8; };
      sum += (wide != nullptr ? float(wide[at]) : code() * static_cast<double>(float(scales[at / scale_block]))) *
             from[at - row * k];
    }
    to[row] = sum;
  };
  gantry::launch({}, {gantry::grid_covering(by.outputs, 64), gantry::block(64)}, sum_row, by.outputs, by.inputs,
                 by.wide.data(), by.codes.data(), by.scales.data(), inputs.data(), sums.data());
  return sums.to_host();
}

inline numbers normalised(numbers x, const buffer<bf16>& gamma) {
  const double root =
      std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / static_cast<double>(x.size()) + 1e-5);
  std::ranges::transform(x, on_host(gamma), x.begin(),
                         [&](double value, double factor) { return value * factor / root; });
  return x;
}

inline numbers rounded_to_bf16(numbers x) {
  for (double& value : x) value = float(bf16(static_cast<float>(value)));
  return x;
}

/// It follows one sequence. It reads the prompt's keys and values from the model, and keeps its own for the tokens that
/// it decodes.
class reference {
 public:
  /// With `rounds`, it keeps each activation in bf16, as any implementation would. That shows what error to expect.
  reference(const model& of, std::int64_t sequence, bool rounds)
      : model_(of),
        size_(of.size),
        sequence_(sequence),
        prompt_(size_.prompt_of(sequence)),
        pages_(gantry::buffer_view(of.page_table.data() + sequence * size_.slots(), size_.slots()).to_host()),
        rounds_(rounds),
        decoded_(of.layers.size()) {}

  numbers next_logits(int token) {
    numbers x = on_host({model_.words.wide.data() + token * size_.model, static_cast<std::size_t>(size_.model)});
    for (std::size_t i = 0; i < decoded_.size(); ++i) {
      const layer& own = model_.layers[i];
      const numbers heads = kept(project(own.to_heads, kept(normalised(x, own.attention_gamma))));
      decoded_[i].push_back(kept(rotated(heads, prompt_ + std::ssize(decoded_[i]))));
      x = kept(project(own.from_heads, kept(attended(own, decoded_[i])), x));
      numbers halves = project(own.gate_and_up, kept(normalised(x, own.mlp_gamma)));
      for (std::int64_t j = 0; j < size_.hidden; ++j)
        halves[j] *= halves[size_.hidden + j] / (1 + std::exp(-halves[j]));
      x = kept(project(own.down, kept(halves), x));
    }
    return project(model_.words, kept(normalised(x, model_.last_gamma)));
  }

 private:
  [[nodiscard]] numbers kept(const numbers& x) const { return rounds_ ? rounded_to_bf16(x) : x; }
  [[nodiscard]] numbers rotated(numbers heads, std::int64_t position) const {
    const std::int64_t pairs = size_.head_dim() / 2;
    for (std::int64_t i = 0; i < (size_.heads + size_.key_heads) * pairs; ++i) {
      double &a = heads[i + i / pairs * pairs], &b = heads[i + i / pairs * pairs + pairs];
      const double turn = angle(size_, position, i % pairs);
      b = std::exchange(a, a * std::cos(turn) - b * std::sin(turn)) * std::sin(turn) + b * std::cos(turn);
    }
    return heads;
  }

  /// Each of `tokens` holds a token's queries, keys and values.
  [[nodiscard]] numbers attended(const layer& of, const std::vector<numbers>& tokens) const {
    const std::int64_t width = size_.head_dim();
    const numbers keys = on_host(of.keys), values = on_host(of.values);
    numbers result(size_.model);
    for (std::int64_t head = 0; head < size_.heads; ++head) {
      const std::int64_t shared = head / (size_.heads / size_.key_heads);
      const double* const query = &tokens.back()[head * width];
      double total = 0;
      for (std::int64_t position = 0; position < prompt_ + std::ssize(tokens); ++position) {
        const auto row_of = [&](const numbers& cache, std::int64_t first_head) {
          if (position >= prompt_) return &tokens[position - prompt_][(first_head + shared) * width];
          const std::int64_t slot = pages_[position / page_size] * page_size + position % page_size;
          return &cache[width * (size_.is_paged
                                     ? slot * size_.key_heads + shared
                                     : (sequence_ * size_.key_heads + shared) * size_.capacity() + position)];
        };
        const double *const key = row_of(keys, size_.heads), *const value =
                                                                 row_of(values, size_.heads + size_.key_heads);
        const double weight = std::exp(std::inner_product(query, query + width, key, 0.0) / std::sqrt(width));
        total += weight;
        for (std::int64_t i = 0; i < width; ++i) result[head * width + i] += weight * value[i];
      }
      for (std::int64_t i = 0; i < width; ++i) result[head * width + i] /= total;
    }
    return result;
  }

  const model& model_;
  sizes size_;
  std::int64_t sequence_, prompt_;
  std::vector<int> pages_;
  bool rounds_;
  std::vector<std::vector<numbers>> decoded_;  ///< By layer, and then by token.
};

/// The root mean square, relative to that of the logits.
inline double error_of(const auto& logits, const numbers& expected) {
  double errors = 0;
  for (std::size_t i = 0; i < logits.size(); ++i) errors += std::pow(logits[i] - expected[i], 2);
  return std::sqrt(errors / std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0));
}

/// Follows a sequence token by token. Its logits may be twice as far from the exact ones as rounding to bf16 puts them.
class checker {
 public:
  explicit checker(const model& of, std::int64_t sequence = 0)
      : logits(of.logits.data() + sequence * of.size.words, of.size.words),
        exact_(of, sequence, false),
        rounding_(of, sequence, true) {}

  /// Returns the error of the logits that the model has just made from that token, or throws if it is too large.
  double check(int token) {
    const numbers expected = exact_.next_logits(token);
    const double error = error_of(logits.to_host(), expected),
                 of_rounding = error_of(rounding_.next_logits(token), expected);
    if (error <= 2 * of_rounding) return error;
    throw std::runtime_error("wrong result: the error is " + std::to_string(error) + ", and rounding explains " +
                             std::to_string(of_rounding));
  }

  gantry::buffer_view<const float> logits;

 private:
  reference exact_, rounding_;
};

}  // namespace decoder
