#pragma once

#include <gantry/core/tensor.hpp>

#include <functional>

#include "tests/support/guarded_array.hpp"

namespace gantry::test {

using indices = std::vector<std::int64_t>;

/// In row-major order.
void for_each_index(const dimensions& shape, const std::function<void(const indices&)>& visit);

/// A guarded array behind a layout. What lies between its elements is poisoned too.
class guarded_tensor {
 public:
  /// `values` are in row-major order. With none, it is all poison.
  explicit guarded_tensor(const tensor_layout& layout, const std::vector<double>& values = {}, int offset = 0);

  /// Seeded, and uniform from `low` to `high`.
  static guarded_tensor random(const tensor_layout& layout, double low, double high, unsigned seed, int offset = 0);

  [[nodiscard]] const tensor_layout& layout() const { return layout_; }
  [[nodiscard]] void* data() const;
  [[nodiscard]] tensor_view view() const { return {data(), layout_}; }

  /// As it was first filled. It is broadcast to the index, which may have more axes in front.
  double operator[](const indices& at) const { return array_[position_of(at)]; }

  /// As it is now, in row-major order.
  [[nodiscard]] std::vector<double> read() const;

  /// `expected` is in row-major order. Nothing between the elements may have changed.
  [[nodiscard]] testing::AssertionResult matches(const std::vector<expectation>& expected) const;

 private:
  [[nodiscard]] std::int64_t position_of(const indices& at) const;
  [[nodiscard]] std::vector<double> scattered(const std::vector<double>& values) const;

  tensor_layout layout_;
  std::int64_t origin_;  ///< Room in front, for negative strides.
  guarded_array array_;
};

}  // namespace gantry::test
