// What the tests of operations on whole tensors share.
#pragma once

#include <gantry/dnn.hpp>

#include "tests/support/guarded_tensor.hpp"

namespace gantry::test {

inline std::vector<expectation> expected_over(const dimensions& shape,
                                              const std::function<expectation(const indices&)>& at) {
  std::vector<expectation> expected;
  for_each_index(shape, [&](const indices& each) { expected.push_back(at(each)); });
  return expected;
}

inline std::vector<expectation> exactly(const std::vector<double>& values) {
  std::vector<expectation> expected;
  expected.reserve(values.size());
  for (const double value : values) expected.push_back({value});
  return expected;
}

/// The first axis is fastest, and there is a gap after each run of every axis.
inline tensor_layout scattered_layout(data_type type, const dimensions& shape) {
  std::vector<std::int64_t> strides;
  for (std::int64_t stride = 1; const std::int64_t extent : shape) {
    strides.push_back(stride);
    stride = stride * extent + 1;
  }
  return {type, shape, strides};
}

/// Dense in each working type, for the tuned kernels, and scattered, for the general ones.
inline std::vector<std::function<tensor_layout(const dimensions&)>> arrangements() {
  std::vector<std::function<tensor_layout(const dimensions&)>> all{
      [](const dimensions& shape) { return scattered_layout(data_type::f32, shape); }};
  for (const data_type type : float_types)
    all.emplace_back([=](const dimensions& shape) { return tensor_layout(type, shape); });
  return all;
}

struct moments {
  double mean = 0, variance = 0;

  explicit moments(std::span<const double> row) {
    const auto count = static_cast<double>(row.size());
    for (const double x : row) mean += x / count;
    for (const double x : row) variance += (x - mean) * (x - mean) / count;
  }
};

inline guarded_tensor floats(const dimensions& shape, const std::vector<double>& values = {}) {
  return guarded_tensor({data_type::f32, shape}, values);
}

inline guarded_tensor integers(const dimensions& shape, const std::vector<double>& values = {}) {
  return guarded_tensor({data_type::s32, shape}, values);
}

}  // namespace gantry::test
