#include "tests/support/guarded_array.hpp"

#include <algorithm>
#include <cstring>
#include <random>

namespace gantry::test {
namespace {

constexpr std::int64_t guard_elements = 256;
constexpr std::byte guard_byte{0xFF};

template <class Use>
auto with_element(data_type type, Use use) {
  if (type == data_type::f16) return use(f16());
  return type == data_type::bf16 ? use(bf16()) : use(float());
}

std::vector<double> decode(data_type type, const std::byte* bytes, std::size_t count) {
  return with_element(type, [&](auto element) {
    std::vector<double> values(count);
    for (std::size_t i = 0; i < count; ++i) {
      std::memcpy(static_cast<void*>(&element), bytes + i * sizeof element, sizeof element);
      values[i] = static_cast<float>(element);
    }
    return values;
  });
}

}  // namespace

double unit_roundoff(data_type type) {
  if (type == data_type::f16) return 0x1p-11;
  return type == data_type::bf16 ? 0x1p-8 : 0x1p-24;
}

std::vector<double> random_values(std::int64_t count, unsigned seed, double scale) {
  std::mt19937 generator(seed);
  std::vector<double> values(count);
  for (double& value : values) value = (static_cast<double>(generator()) * 0x1p-31 - 1) * scale;
  return values;
}

guarded_array::guarded_array(data_type type, const std::vector<double>& values, int offset)
    : type_(type), first_(guard_elements + offset) {
  const std::size_t width = bits_of(type) / 8;
  std::vector<std::byte> bytes((first_ + values.size() + guard_elements) * width, guard_byte);
  with_element(type, [&]<class T>(T) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const T rounded(static_cast<float>(values[i]));
      std::memcpy(&bytes[(first_ + i) * width], &rounded, width);
    }
  });
  initial_ = decode(type, &bytes[first_ * width], values.size());
  memory_ = buffer(bytes);
}

std::vector<expectation> guarded_array::unchanged() const {
  std::vector<expectation> expected(initial_.size());
  std::ranges::transform(initial_, expected.begin(), [](double value) { return expectation{value}; });
  return expected;
}

std::vector<double> guarded_array::read() const {
  const std::vector<std::byte> bytes = memory_.to_host();
  const std::int64_t width = bits_of(type_) / 8;
  EXPECT_EQ(std::count(bytes.begin(), bytes.begin() + first_ * width, guard_byte), first_ * width) << "written before";
  EXPECT_EQ(std::count(bytes.end() - guard_elements * width, bytes.end(), guard_byte), guard_elements * width)
      << "written after";
  return decode(type_, &bytes[first_ * width], initial_.size());
}

testing::AssertionResult guarded_array::matches(const std::vector<expectation>& expected) const {
  const std::vector<double> got = read();
  if (got.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  const double half_a_subnormal = type_ == data_type::f16 ? 0x1p-25 : 0x1p-126;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const auto [value, slack] = expected[i];
    const double allowed = slack == 0 ? 0 : slack + (std::abs(value) + slack) * unit_roundoff(type_) + half_a_subnormal;
    if (std::isnan(value) ? std::isnan(got[i]) : got[i] == value || std::abs(got[i] - value) <= allowed) continue;
    return testing::AssertionFailure() << name_of(type_) << " element " << i << " is " << got[i] << ", not " << value
                                       << " within " << allowed;
  }
  return testing::AssertionSuccess();
}

}  // namespace gantry::test
