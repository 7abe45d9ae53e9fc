// The same layer on the host, in f64.
#pragma once

#include <numeric>

#include "decode_layer.hpp"

namespace decoder {

using numbers = std::vector<double>;

inline numbers on_host(const buffer<bf16>& values) {
  const std::vector<bf16> narrow = values.to_host();
  numbers wide(narrow.size());
  for (std::size_t i = 0; i < wide.size(); ++i) wide[i] = float(narrow[i]);
  return wide;
}

inline numbers project(const projection& by, const numbers& x, numbers residual = {}) {
  const std::vector<bf16> weights = by.weights.to_host();
  residual.resize(by.outputs);
  for (std::int64_t row = 0; row < by.outputs; ++row) {
    for (std::int64_t i = 0; i < by.inputs; ++i) residual[row] += float(weights[row * by.inputs + i]) * x[i];
  }
  return residual;
}

inline numbers normalised(numbers x, const numbers& gamma) {
  const double root =
      std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / static_cast<double>(x.size()) + 1e-5);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] *= gamma[i] / root;
  return x;
}

inline numbers expected_of(const layer& of) {
  const sizes& size = of.size;
  const std::int64_t width = size.width(), row = 2 * size.keys_width();
  const numbers x = on_host(of.x), gamma = on_host(of.gamma);
  numbers heads = project(of.to_heads, normalised(x, gamma)), cache = on_host(of.cache), attended(size.model);
  for (std::int64_t head = size.keys_width(); head < std::ssize(heads); head += width) {
    for (std::int64_t i = 0; i < width / 2; ++i) {
      const double a = heads[head + i], b = heads[head + width / 2 + i], angle = of.angle(i);
      heads[head + i] = a * std::cos(angle) - b * std::sin(angle);
      heads[head + width / 2 + i] = a * std::sin(angle) + b * std::cos(angle);
    }
  }
  std::copy_n(heads.begin(), row, cache.begin() + size.cached * row);

  for (std::int64_t head = 0; head < size.heads; ++head) {
    const double* query = &heads[row + head * width];
    double total = 0;
    for (std::int64_t token = 0; token <= size.cached; ++token) {
      const double* value = &cache[token * row + head / (size.heads / size.key_heads) * width];
      const double weight =
          std::exp(std::inner_product(query, query + width, value + size.keys_width(), 0.0) / std::sqrt(width));
      total += weight;
      for (std::int64_t i = 0; i < width; ++i) attended[head * width + i] += weight * value[i];
    }
    for (std::int64_t i = 0; i < width; ++i) attended[head * width + i] /= total;
  }

  const numbers middle = project(of.from_heads, attended, x);
  numbers halves = project(of.widen, normalised(middle, gamma));
  for (std::int64_t i = 0; i < size.hidden; ++i) halves[i] *= halves[size.hidden + i] / (1 + std::exp(-halves[i]));
  return project(of.narrow, halves, middle);
}

/// A dozen roundings to bf16 lie between x and y, and a softmax magnifies the first of them.
inline constexpr double allowed_error = 0.03;

/// The root mean square, relative to the result's.
inline double error_of(const layer& of, const numbers& expected) {
  const numbers y = on_host(of.y);
  double errors = 0;
  for (std::size_t i = 0; i < y.size(); ++i) errors += std::pow(y[i] - expected[i], 2);
  return std::sqrt(errors / std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0));
}

}  // namespace decoder
