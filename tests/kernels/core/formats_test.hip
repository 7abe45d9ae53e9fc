#include <gantry/formats.hpp>

#include <bit>
#include <cmath>

#include "tests/support/expect.hpp"

namespace gantry::test {
namespace {

template <class T>
constexpr int mantissa_bits = std::is_same_v<T, f16> ? 10 : 7;

template <class T>
constexpr int infinity_code = 0x7FFF >> mantissa_bits<T> << mantissa_bits<T>;

/// From the definition. The code of infinity gives the power of two that it stands in for.
template <class T>
double magnitude_of(int code) {
  constexpr int m = mantissa_bits<T>, bias = (1 << (14 - m)) - 1;
  const int exponent = code >> m, fraction = code % (1 << m);
  return exponent == 0 ? std::ldexp(fraction, 1 - bias - m) : std::ldexp((1 << m) + fraction, exponent - bias - m);
}

template <class From, class To>
__global__ void convert(const From* from, To* to, std::int64_t count) {
  const std::int64_t i = this_grid().thread_rank();
  if (i < count) to[i] = To(from[i]);
}

/// Converts on the host and then on the device, and hands each result to `expect` with its input's index.
template <class To, class From, class Expect>
void convert_on_both(const std::vector<From>& inputs, Expect expect) {
  const buffer from(inputs);
  const buffer<To> to(inputs.size());
  launch({}, {grid_covering(std::ssize(inputs), 256), block(256)}, convert<From, To>, from.data(), to.data(),
         inputs.size());
  const std::vector<To> on_device = to.to_host();
  for (std::size_t i = 0; i < inputs.size() && !testing::Test::HasFailure(); ++i) {
    expect(i, To(inputs[i]));
    expect(i, on_device[i]);
  }
}

template <class T>
class half_format : public testing::Test {};
using half_formats = testing::Types<f16, bf16>;
TYPED_TEST_SUITE(half_format, half_formats);

TYPED_TEST(half_format, decodes_every_code) {
  std::vector<TypeParam> codes(0x10000);
  for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = TypeParam::from_bits(static_cast<std::uint16_t>(i));
  convert_on_both<float>(codes, [](std::size_t code, float got) {
    const int magnitude = static_cast<int>(code & 0x7FFF);
    if (magnitude > infinity_code<TypeParam>) {
      EXPECT_TRUE(std::isnan(got)) << code;
      return;
    }
    EXPECT_EQ(std::abs(got), magnitude == infinity_code<TypeParam> ? INFINITY : magnitude_of<TypeParam>(magnitude))
        << code;
    EXPECT_EQ(std::signbit(got), code >= 0x8000) << code;
  });
}

TYPED_TEST(half_format, rounds_to_nearest_even_at_every_boundary) {
  std::vector<float> inputs;
  std::vector<int> expected;
  const auto add = [&](float input, int code) {
    inputs.insert(inputs.end(), {input, -input});
    expected.insert(expected.end(), {code, code | 0x8000});
  };
  for (int code = 0; code < infinity_code<TypeParam>; ++code) {
    const auto tie = static_cast<float>((magnitude_of<TypeParam>(code) + magnitude_of<TypeParam>(code + 1)) / 2);
    add(static_cast<float>(magnitude_of<TypeParam>(code)), code);
    add(std::nextafter(tie, 0.0f), code);
    add(tie, code + code % 2);
    add(std::nextafter(tie, INFINITY), code + 1);
  }
  add(INFINITY, infinity_code<TypeParam>);
  add(0x1.fffffep127f, infinity_code<TypeParam>);
  add(0x1p-149f, 0);
  convert_on_both<TypeParam>(inputs,
                             [&](std::size_t i, TypeParam got) { EXPECT_EQ(got.bits, expected[i]) << inputs[i]; });
}

TYPED_TEST(half_format, keeps_nan) {
  const std::vector inputs{std::bit_cast<float>(0x7F800001u), std::bit_cast<float>(0xFFFFFFFFu)};
  convert_on_both<TypeParam>(inputs, [](std::size_t, TypeParam got) { EXPECT_TRUE(std::isnan(float(got))); });
}

static_assert(!std::is_convertible_v<float, f16> && !std::is_convertible_v<bf16, float> &&
              !std::is_constructible_v<f16, bf16>);

}  // namespace
}  // namespace gantry::test
