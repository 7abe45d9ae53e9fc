#include "tests/support/guarded_array.hpp"

#include <algorithm>
#include <random>

#include "kernels/core/codes.hpp"

namespace gantry::test {
namespace {

constexpr std::int64_t guard_elements = 256;

/// NaN in nearly every float that has one.
std::byte guard_of(data_type type) { return std::byte(detail::is_fnuz_f8(type) ? 0x80 : 0xFF); }

std::vector<double> decode(data_type type, const std::vector<std::byte>& bytes, std::int64_t first, std::size_t count) {
  std::vector<double> values(count);
  for (double& value : values) value = detail::load_value(bytes.data(), type, first++);
  return values;
}

bool is_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace

double unit_roundoff(data_type type) {
  if (detail::is_integer(type) || type == data_type::f64) return 0;
  return type == data_type::f32 ? 0x1p-24 : std::ldexp(1, -1 - detail::format_of(type).mantissa_bits);
}

std::vector<double> random_values(std::int64_t count, unsigned seed, double scale) {
  std::mt19937 generator(seed);
  std::vector<double> values(count);
  for (double& value : values) value = (static_cast<double>(generator()) * 0x1p-31 - 1) * scale;
  return values;
}

guarded_array::guarded_array(data_type type, const std::vector<double>& values, int offset)
    : type_(type), first_(guard_elements + offset * (bits_of(type) == 4 ? 2 : 1)) {
  std::vector bytes(detail::bytes_of(type, first_ + std::ssize(values) + guard_elements), guard_of(type));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    // In a type without NaN, poison is the guard's value.
    const std::uint64_t code = detail::code_of(type, values[i], {overflow_mode::non_finite});
    if (std::isnan(values[i]) == std::isnan(detail::value_of(type, code)))
      detail::store_code(bytes.data(), type, first_ + i, code);
  }
  initial_ = decode(type, bytes, first_, values.size());
  memory_ = buffer(bytes);
}

std::vector<expectation> guarded_array::unchanged() const {
  std::vector<expectation> expected(initial_.size());
  std::ranges::transform(initial_, expected.begin(), [](double value) { return expectation{value}; });
  return expected;
}

std::vector<double> guarded_array::read() const {
  const std::vector<std::byte> bytes = memory_.to_host();
  const std::vector guard(sizeof(double), guard_of(type_));
  const auto count_changed = [&](std::int64_t first, std::int64_t end) {
    std::int64_t changed = 0;
    for (std::int64_t i = first; i < end; ++i) {
      changed += detail::load_code(bytes.data(), type_, i) != detail::load_code(guard.data(), type_, 0) ? 1 : 0;
    }
    return changed;
  };
  const std::int64_t end = first_ + std::ssize(initial_);
  EXPECT_EQ(count_changed(0, first_), 0) << "written before";
  EXPECT_EQ(count_changed(end, end + guard_elements), 0) << "written after";
  return decode(type_, bytes, first_, initial_.size());
}

testing::AssertionResult guarded_array::matches(const std::vector<expectation>& expected) const {
  const std::vector<double> got = read();
  if (got.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  // Half of the smallest step: between integers, or from 0 to the first subnormal.
  const double half_a_step = std::max(detail::value_of(type_, 1) / 2, 0x1p-126), roundoff = unit_roundoff(type_);
  for (std::size_t i = 0; i < got.size(); ++i) {
    const auto [value, slack] = expected[i];
    const double allowed = slack == 0 ? 0 : slack + (std::abs(value) + slack) * roundoff + half_a_step;
    if (is_same(got[i], value) || std::abs(got[i] - value) <= allowed) continue;
    return testing::AssertionFailure() << name_of(type_) << " element " << i << " is " << got[i] << ", not " << value
                                       << " within " << allowed;
  }
  return testing::AssertionSuccess();
}

}  // namespace gantry::test
