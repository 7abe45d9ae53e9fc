#include <gantry/formats.hpp>

#include <algorithm>
#include <cmath>

#include "tests/support/expect.hpp"
#include "tests/support/reference_formats.hpp"

namespace gantry::test {
namespace {

template <class To, class From, class... Modes>
__global__ void convert(const From* from, To* to, std::int64_t count, Modes... modes) {
  const std::int64_t i = this_grid().thread_rank();
  if (i < count) to[i] = To(from[i], modes...);
}

template <class To, class From, class... Modes>
std::array<std::vector<To>, 2> on_host_and_device(const std::vector<From>& inputs, Modes... modes) {
  const buffer from(inputs);
  const buffer<To> to(inputs.size());
  launch({}, {grid_covering(std::ssize(inputs), 256), block(256)}, convert<To, From, Modes...>, from.data(), to.data(),
         inputs.size(), modes...);
  std::vector<To> on_host(inputs.size());
  std::ranges::transform(inputs, on_host.begin(), [&](From input) { return To(input, modes...); });
  return {on_host, to.to_host()};
}

template <class T, class From, class... Modes>
void expect_rounding(const std::vector<From>& inputs, const std::function<double(double)>& expected, Modes... modes) {
  for (const std::vector<T>& outputs : on_host_and_device<T>(inputs, modes...)) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const double got = values_of(data_type_of<T>).at(outputs[i].bits);
      ASSERT_TRUE(is_identical(got, expected(inputs[i]))) << std::hexfloat << inputs[i] << " gave " << got;
    }
  }
}

template <class T>
class format : public testing::Test {};
using formats = testing::Types<f16, bf16, f8_e5m2, f8_e4m3, f8_e5m2_fnuz, f8_e4m3_fnuz, e8m0, f4_e2m1, f4_e3m0>;
TYPED_TEST_SUITE(format, formats);

TYPED_TEST(format, decodes_every_code) {
  const std::vector<double>& expected = values_of(data_type_of<TypeParam>);
  std::vector<TypeParam> codes(expected.size());
  for (std::size_t i = 0; i < codes.size(); ++i)
    codes[i] = TypeParam::from_bits(static_cast<decltype(codes[i].bits)>(i));
  for (const std::vector<float>& got : on_host_and_device<float>(codes)) {
    for (std::size_t i = 0; i < codes.size(); ++i)
      ASSERT_TRUE(is_identical(got[i], expected[i])) << i << " gave " << got[i];
  }
}

TYPED_TEST(format, rounds_at_every_boundary_in_every_mode) {
  constexpr data_type type = data_type_of<TypeParam>;
  const std::vector<float> inputs = boundaries_of(type);
  expect_rounding<TypeParam>(inputs, [](double x) { return rounded(type, x); });
  for ([[maybe_unused]] const overflow_mode overflow : {overflow_mode::saturate, overflow_mode::non_finite}) {
    if constexpr (type == data_type::e8m0) {
      for (const e8m0_rounding rounding : {e8m0_rounding::toward_zero, e8m0_rounding::nearest, e8m0_rounding::up}) {
        expect_rounding<TypeParam>(
            inputs, [&](double x) { return rounded(type, x, overflow, rounding); }, rounding, overflow);
      }
    } else if constexpr (bits_of(type) == 8) {
      expect_rounding<TypeParam>(inputs, [&](double x) { return rounded(type, x, overflow); }, overflow);
    }
  }
}

TYPED_TEST(format, rounds_a_double_once) {
  std::vector inputs{1e300, -1e300, 1e-300};
  for (const double x : boundaries_of(data_type_of<TypeParam>)) {
    if (std::isfinite(x)) inputs.insert(inputs.end(), {x * (1 - 0x1p-40), x * (1 + 0x1p-40)});
  }
  expect_rounding<TypeParam>(inputs, [](double x) { return rounded(data_type_of<TypeParam>, x); });
}

TEST(formats, ocp_and_fnuz_read_the_same_byte_differently) {
  EXPECT_EQ(float(f8_e4m3::from_bits(0x38)), 1);
  EXPECT_EQ(float(f8_e4m3_fnuz::from_bits(0x38)), 0.5);
  EXPECT_EQ(float(f8_e4m3::from_bits(0x7E)), 448);
  EXPECT_EQ(float(f8_e4m3_fnuz::from_bits(0x7F)), 240);
  EXPECT_TRUE(std::isnan(float(f8_e4m3_fnuz::from_bits(0x80))));
  EXPECT_EQ(float(f8_e5m2::from_bits(0x7C)), INFINITY);
  EXPECT_EQ(float(f8_e5m2_fnuz::from_bits(0x7C)), 32768);
  EXPECT_EQ(f8_e4m3_fnuz(-0.0f).bits, 0);
  EXPECT_EQ(f8_e5m2_fnuz(-1e-10f).bits, 0);
}

TEST(formats, give_the_published_values) {
  EXPECT_EQ(float(f8_e4m3(465.0f)), 448);
  EXPECT_EQ(float(f8_e4m3(464.0f, overflow_mode::non_finite)), 448);
  EXPECT_TRUE(std::isnan(float(f8_e4m3(465.0f, overflow_mode::non_finite))));
  EXPECT_EQ(float(f8_e5m2(1e6f)), 57344);
  EXPECT_EQ(float(f8_e5m2(1e6f, overflow_mode::non_finite)), INFINITY);
  EXPECT_EQ(float(f8_e4m3(17)), 16);
  EXPECT_EQ(float(f8_e4m3(1.0625f + 0x1p-20f)), 1.125);
  EXPECT_EQ(float(f4_e2m1(5.0f)), 4);
  EXPECT_EQ(float(f4_e3m0(3.0f)), 2);
  EXPECT_EQ(float(f4_e3m0(6.0f)), 8);
  EXPECT_EQ(float(e8m0::from_bits(0)), 0x1p-127f);
  EXPECT_EQ(e8m0(-255.0f).bits, 134);
  EXPECT_EQ(float(f16(65519.0f)), 65504);
  EXPECT_EQ(float(f16(65520.0f)), INFINITY);
}

static_assert(!std::is_convertible_v<float, f16> && !std::is_convertible_v<bf16, float> &&
              !std::is_constructible_v<f16, bf16> && !std::is_constructible_v<f8_e4m3, f8_e4m3_fnuz>);

}  // namespace
}  // namespace gantry::test
