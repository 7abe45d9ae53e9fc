// What the tests at the ends of the range share. Their expected values are worked out by hand, or in f64.
#pragma once

#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {

using doubles = std::vector<double>;

inline doubles repeated(const doubles& pattern, std::int64_t count) {
  doubles values(count);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = pattern[i % pattern.size()];
  return values;
}

/// In row-major order, the pattern over and over.
inline guarded_tensor filled(const tensor_layout& layout, const doubles& pattern) {
  return guarded_tensor(layout, repeated(pattern, layout.element_count()));
}

/// Whether it is the pattern over and over, give or take that share of each value and one rounding.
inline testing::AssertionResult repeats(const guarded_tensor& found, const doubles& pattern, double tolerance = 2e-6) {
  std::vector<expectation> expected;
  for (const double value : repeated(pattern, found.layout().element_count()))
    expected.push_back({value, std::isfinite(value) ? std::abs(value) * tolerance : 0});
  return found.matches(expected);
}

inline float* floats_of(const guarded_tensor& tensor) { return static_cast<float*>(tensor.data()); }

}  // namespace gantry::test
