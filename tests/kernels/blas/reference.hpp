#pragma once

#include <gantry/blas.hpp>

#include "tests/support/guarded_array.hpp"

namespace gantry::test {

/// alpha times a sum of products, plus beta times an old value, in f64 and by Netlib's rules for 0.
class reference_sum {
 public:
  void add(double a, double b) {
    sum_ += a * b;
    magnitude_ += std::abs(a * b);
    ++terms_;
  }

  /// The slack is that of f32 sums whose errors add up at random, with room for matrix units that truncate.
  [[nodiscard]] expectation blend(double alpha, double beta, double old) const {
    const double product = alpha == 0 ? 0 : alpha * sum_, kept = beta == 0 ? 0 : beta * old;
    const double scale = (alpha == 0 ? 0 : std::abs(alpha) * magnitude_) + std::abs(kept);
    return {product + kept, scale * 0x1p-24 * (4 + std::sqrt(terms_))};
  }

 private:
  double sum_ = 0, magnitude_ = 0, terms_ = 0;
};

/// A column-major matrix of random values, with NaN between its columns and nothing after the last.
inline guarded_array random_matrix(data_type type, std::int64_t rows, std::int64_t columns, std::int64_t stride,
                                   int offset, unsigned seed) {
  std::vector<double> values = random_values(rows == 0 || columns == 0 ? 0 : (columns - 1) * stride + rows, seed);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (static_cast<std::int64_t>(i) % stride >= rows) values[i] = nan;
  }
  return {type, values, offset};
}

inline guarded_array random_vector(data_type type, std::int64_t n, std::int64_t increment, int offset, unsigned seed) {
  return increment == 0 ? random_matrix(type, 1, 1, 1, offset, seed)
                        : random_matrix(type, 1, n, std::abs(increment), offset, seed);
}

inline std::int64_t position(std::int64_t i, std::int64_t n, std::int64_t increment) {
  return increment >= 0 ? i * increment : (n - 1 - i) * -increment;
}

}  // namespace gantry::test
