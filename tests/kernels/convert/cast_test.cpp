#include <gantry/core/cast.hpp>

#include <algorithm>
#include <numeric>
#include <random>

#include "kernels/core/types.hpp"
#include "tests/support/guarded_tensor.hpp"
#include "tests/support/reference_formats.hpp"

namespace gantry::test {
namespace {

using detail::all_types;

void expect_cast(const guarded_tensor& src, const tensor_layout& to, const cast_attributes& attributes = {},
                 int offset = 0) {
  SCOPED_TRACE(testing::Message() << name_of(src.layout().type()) << " to " << name_of(to.type()) << ", offset "
                                  << offset);
  const guarded_tensor dst(to, {}, offset);
  cast({}, attributes, src.view(), dst.view());
  std::vector<expectation> expected;
  for_each_index(to.shape(), [&](const indices& at) {
    // NaN has no sign to give a 4-bit float here, where values have been through a double.
    const double value = std::isnan(src[at]) ? nan : src[at];
    expected.push_back({to.type() == src.layout().type()
                            ? value
                            : rounded(to.type(), value, attributes.overflow, attributes.rounding)});
  });
  EXPECT_TRUE(dst.matches(expected));
}

/// Every value of the narrowest types, and a spread of the others'.
std::vector<double> samples_of(data_type type) {
  if (bits_of(type) <= 8) return values_of(type);
  std::vector values{
      0.0, nan, infinity, -infinity, 0x1p31, 0x1p31 - 1, -0x1p31, 0x1p24 + 0x1p16 + 1, 1 + 0x1p-8 + 0x1p-40, 1e300};
  for (const double x : random_values(301, 1, 20)) values.push_back(std::copysign(std::exp2(std::abs(x) - 8), x));
  return values;
}

TEST(cast, goes_from_any_type_to_any_other) {
  for (const data_type from : all_types) {
    const std::vector<double> values = samples_of(from);
    const guarded_tensor src({from, {std::ssize(values)}}, values);
    for (const data_type to : all_types) {
      for (const int offset : {0, 1}) expect_cast(src, {to, {std::ssize(values)}}, {}, offset);
    }
  }
}

TEST(cast, rounds_at_every_boundary_in_every_mode) {
  for (const data_type to : all_types) {
    if (bits_of(to) > 16) continue;
    const std::vector<float> inputs = boundaries_of(to);
    const guarded_tensor src({data_type::f32, {std::ssize(inputs)}}, {inputs.begin(), inputs.end()});
    expect_cast(src, {to, src.layout().shape()});
    if (bits_of(to) != 8) continue;
    for (const e8m0_rounding rounding : {e8m0_rounding::nearest, e8m0_rounding::up}) {
      expect_cast(src, {to, src.layout().shape()}, {overflow_mode::non_finite, rounding});
    }
  }
}

/// With its axes in any order, some reversed, and some with gaps after them.
tensor_layout random_layout(data_type type, const indices& shape, std::mt19937& random) {
  indices order(shape.size()), strides(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  std::int64_t step = random() % 4 == 0 ? 2 : 1;
  for (const std::int64_t axis : order) {
    strides[axis] = random() % 4 == 0 ? -step : step;
    step = step * shape[axis] + (random() % 3 == 0 ? 1 : 0);
  }
  return {type, shape, strides};
}

TEST(cast, goes_between_seeded_layouts) {
  std::mt19937 random(7);
  for (int i = 0; i < 120; ++i) {
    indices shape(i % 9);
    for (std::int64_t& extent : shape) extent = 1 + static_cast<std::int64_t>(random() % (shape.size() > 4 ? 3 : 7));
    const data_type from = all_types.at(random() % all_types.size());
    const data_type to = i % 2 == 0 ? data_type::s4 : all_types.at(random() % all_types.size());
    expect_cast(guarded_tensor::random(random_layout(from, shape, random), -7, 7, i), random_layout(to, shape, random));
  }
}

TEST(cast, transposes_any_extents_at_any_alignment) {
  int turn = 0;
  for (const data_type from : {data_type::u8, data_type::bf16, data_type::f32}) {
    for (const data_type to : {from, data_type::f16}) {
      for (const auto& [rows, columns] : {std::pair{3L, 700L}, {129L, 67L}, {136L, 72L}, {333L, 5L}}) {
        const dimensions shape{2, rows, columns};
        expect_cast(guarded_tensor::random({from, shape}, 0, 200, 1, turn++ % 3 / 2),
                    {to, shape, {rows * columns, 1, rows}});
      }
    }
  }
}

TEST(cast, copies_rows_of_whole_packs_at_any_alignment) {
  for (const data_type type : {data_type::u8, data_type::f16, data_type::f32}) {
    for (const std::int64_t length : {16, 1040}) {
      const tensor_layout from(type, {3, 5, length}, {0, length + 16, 1}),
          to(type, from.shape(), {length, 3 * length, 1});
      EXPECT_TRUE(mentions(cast_plan({}, from, to).describe(), {"copy_packs"}));
      for (const int offset : {0, 1}) expect_cast(guarded_tensor::random(from, 0, 200, 1), to, {}, offset);
    }
  }
}

TEST(cast, copies_long_ragged_rows_in_packs) {
  for (const data_type type : {data_type::f16, data_type::f32}) {
    for (const std::int64_t length : {512, 1043}) {
      const tensor_layout from(type, {3, 9, length}, {0, -length - 3, 1}),
          to(type, from.shape(), {length + 2, 3 * length + 7, 1});
      EXPECT_TRUE(mentions(cast_plan({}, from, to).describe(), {"copy_packs"}));
      for (const int offset : {0, 1}) expect_cast(guarded_tensor::random(from, 0, 200, 1), to, {}, offset);
    }
  }
}

TEST(cast, repeats_a_broadcast_source) {
  expect_cast(guarded_tensor::random({data_type::f16, {4, 16}, {0, 1}}, -1, 1, 1), {data_type::f32, {4, 16}});
}

TEST(cast, packs_the_even_element_low_and_leaves_the_rest_of_the_byte) {
  const buffer values(std::vector{1.0f, -2.0f, -8.0f});
  const buffer bytes(std::vector(3, std::byte{0x55}));
  cast({}, {}, {values.data(), {3}}, {bytes.data(), {data_type::s4, {3}}});
  EXPECT_EQ(bytes.to_host(), (std::vector{std::byte{0xE1}, std::byte{0x58}, std::byte{0x55}}));
}

TEST(cast, takes_the_tuned_kernel_for_any_order_that_is_dense_in_both) {
  const auto kernel_for = [](const dimensions& strides) {
    return cast_plan({}, {data_type::f32, {8, 16}, {1, 8}}, {data_type::f8_e4m3, {8, 16}, strides})
        .launches()
        .at(0)
        .kernel;
  };
  EXPECT_TRUE(mentions(kernel_for({1, 8}), {"convert_dense"}));
  EXPECT_TRUE(mentions(kernel_for({16, 1}), {"convert_general"}));
}

TEST(cast, refuses_bad_arguments) {
  const tensor_layout src(data_type::f32, {2, 3}), dst(data_type::f8_e4m3, {2, 3});
  const buffer<float> floats(6);
  const buffer<f8_e4m3_fnuz> other(6);
  EXPECT_TRUE(is_refused([&] { cast_plan({}, src, {data_type::s8, {3, 2}}); }, {"cast: dst has shape [3, 2]"}));
  EXPECT_TRUE(is_refused([&] { cast_plan({}, src, {data_type::s4, {2, 3}, {2, 1}}); }, {"overlap"}));
  EXPECT_TRUE(is_refused([&] { cast_plan({overflow_mode{5}}, src, dst); }, {"overflow = 5", "saturate or non_finite"}));
  EXPECT_TRUE(is_refused([&] { cast_plan({}, src, dst).run({}, floats.data(), other.data()); },
                         {"dst points to f8_e4m3_fnuz"}));
  EXPECT_TRUE(is_refused([&] { cast_plan({}, src, dst).run({}, nullptr, nullptr); }, {"src is null"}));
  cast_plan({}, {data_type::f32, {0, 3}}, {data_type::u4, {0, 3}}).run({}, nullptr, nullptr);
}

}  // namespace
}  // namespace gantry::test
