#include "kernels/core/division.hpp"

#include <random>

#include "tests/support/expect.hpp"
#include "tests/support/reference_formats.hpp"

namespace gantry::test {
namespace {

TEST(divisor, is_exact_around_each_multiple) {
  std::mt19937 random(1);
  constexpr std::uint32_t limit = 1u << 31;
  for (int i = 0; i < 20'000; ++i) {
    const std::uint32_t by = i < 32 ? 1u << i : 1 + random() % (limit >> i % 31), multiple = (limit - 1) / by * by;
    for (const std::uint32_t n : {0u, by - 1, std::max(multiple, 1u) - 1, multiple, limit - 1}) {
      ASSERT_EQ(n / detail::divisor(by), n / by) << n << " / " << by;
      ASSERT_EQ(n % detail::divisor(by), n % by) << n << " % " << by;
    }
  }
}

TEST(wide_divisor, is_exact_around_each_multiple) {
  std::mt19937_64 random(1);
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  for (int i = 0; i < 20'000; ++i) {
    const auto by = static_cast<std::int64_t>(i < 63 ? 1ULL << i : 1 + random() % (most >> i % 62));
    for (const std::int64_t n : {std::int64_t{0}, by - 1, most / by * by - 1, most / by * by, most})
      ASSERT_EQ(n / detail::wide_divisor(by), n / by) << n << " / " << by;
  }
}

struct division {
  std::array<float, 2> values;
  float by;
};

__global__ void divide(division* each, std::int64_t count) {
  const std::int64_t i = this_grid().thread_rank();
  if (i < count) each[i].values = detail::divided(each[i].values, each[i].by);
}

TEST(divided, rounds_as_a_division_does) {
  std::vector<division> cases;
  for (const float by : {3.0f, -3.0f, 0x1p-127f, 0x1p100f, 0.0f, INFINITY, NAN}) {
    for (const float value : {0.0f, -0.0f, 1.0f, 0x1p100f, -INFINITY, NAN}) cases.push_back({{value, 7}, by});
  }
  std::mt19937 random(2);
  const auto from_1_to_2 = [&] { return 1 + static_cast<float>(random() >> 9) * 0x1p-23f; };
  for (int i = 0; i < 50'000; ++i) {  // The second quotient lies next to a tie.
    const float by = std::ldexp(from_1_to_2(), i % 41 - 20);
    cases.push_back({{-from_1_to_2(), static_cast<float>((from_1_to_2() + 0x1p-24) * by)}, by});
  }

  const buffer on_device(cases);
  launch({}, {grid_covering(std::ssize(cases), 256), block(256)}, divide, on_device.data(), cases.size());
  const std::vector<division> got = on_device.to_host();
  for (std::size_t i = 0; i < 2 * cases.size(); ++i) {
    const float value = cases[i / 2].values.at(i % 2), by = cases[i / 2].by;
    ASSERT_TRUE(is_identical(got[i / 2].values.at(i % 2), value / by)) << std::hexfloat << value << " / " << by;
  }
}

}  // namespace
}  // namespace gantry::test
