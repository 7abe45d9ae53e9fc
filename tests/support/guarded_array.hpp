// Device memory for checking kernels, with values that the host knows exactly.
#pragma once

#include <gantry/formats.hpp>

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "tests/support/expect.hpp"

namespace gantry::test {

inline constexpr data_type float_types[] = {data_type::f32, data_type::f16, data_type::bf16};
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// The largest relative error of one rounding.
double unit_roundoff(data_type type);

/// Seeded, uniform within plus and minus `scale`.
std::vector<double> random_values(std::int64_t count, unsigned seed, double scale = 1);

/// What an output should be, and how far from it the arithmetic in f32 may leave it before it is rounded.
struct expectation {
  double value;
  double slack = 0;
};

/// An array between two guards, of NaN where the type has one, which spoil a stray read and show a stray write.
class guarded_array {
 public:
  /// `offset` moves it that many elements, or bytes of 4-bit ones, off its alignment to 128 bytes.
  guarded_array(data_type type, const std::vector<double>& values, int offset = 0);

  static guarded_array poisoned(data_type type, std::int64_t size, int offset = 0) {
    return {type, std::vector<double>(size, nan), offset};
  }

  [[nodiscard]] void* data() const { return memory_.data() + first_ * bits_of(type_) / 8; }

  /// As it was first filled, after rounding.
  double operator[](std::int64_t index) const { return initial_.at(index); }

  /// Expects each element as it was first filled.
  [[nodiscard]] std::vector<expectation> unchanged() const;

  /// As it is now. Fails the test where a guard has changed.
  [[nodiscard]] std::vector<double> read() const;

  [[nodiscard]] testing::AssertionResult matches(const std::vector<expectation>& expected) const;

 private:
  data_type type_;
  std::int64_t first_;
  std::vector<double> initial_;
  buffer<std::byte> memory_;
};

}  // namespace gantry::test
