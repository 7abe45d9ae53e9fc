#include <gantry/dnn.hpp>

#include <map>

#include "kernels/core/checks.hpp"
#include "tests/support/guarded_tensor.hpp"
#include "tests/support/reference_formats.hpp"

namespace gantry::test {
namespace {

using dnn::quantization_attributes;
using enum dnn::quantization_type;

constexpr std::array signed_types{data_type::s8,      data_type::s4,           data_type::f8_e4m3,
                                  data_type::f8_e5m2, data_type::f8_e4m3_fnuz, data_type::f8_e5m2_fnuz,
                                  data_type::f4_e2m1, data_type::f4_e3m0};

struct grouping {
  quantization_attributes attributes;
  dimensions shape;
  dimensions strides = {};

  /// The index of an element's scale.
  [[nodiscard]] indices group_of(indices at) const {
    if (attributes.qtype == per_tensor) return {0};
    const std::int64_t axis = attributes.axis < 0 ? attributes.axis + shape.size() : attributes.axis;
    if (attributes.qtype == per_channel) return {at[axis]};
    at[axis] /= attributes.block_size;
    return at;
  }
};

/// Both kernels of each kind: whole runs and odd counts, rows that share a byte, and last blocks that are not full.
std::vector<grouping> groupings() {
  return {{{}, {3, 3}},
          {{}, {37, 41}},
          {{}, {9, 8000}},
          {{per_channel, 1}, {2, 3, 16}},
          {{per_channel, -1}, {7, 5}},
          {{per_channel, 0}, {5, 264}},
          {{per_channel, 0}, {3, 1224}},
          {{per_channel, 0}, {2, 8600}},
          {{per_channel, 1}, {24, 3}, {1, 24}},
          {{per_block, 1, 32}, {5, 96}},
          {{per_block, -1, 96}, {3, 192}},
          {{per_block, 1, 128}, {70, 256}},
          {{per_block, 1, 32}, {3, 75}},
          {{per_block, 0, 64}, {130, 8}},
          {{per_block, 0, 32}, {64, 3}, {1, 64}},
          {{per_block, 1, 32}, {2, 64}, {-70, 1}}};
}

testing::Message named(const grouping& each, data_type quantized) {
  return testing::Message() << name_of(quantized) << ' ' << each.shape << " qtype " << int(each.attributes.qtype);
}

TEST(quantize, round_trips_every_grouping_with_scales_given_either_way) {
  unsigned turn = 0;
  for (const grouping& each : groupings()) {
    for (const data_type quantized :
         {data_type::u8, data_type::u4, data_type::s32, signed_types.at(turn % 8), signed_types.at((turn + 3) % 8)}) {
      SCOPED_TRACE(named(each, quantized));
      const data_type wide = float_types[++turn % 3];
      const dimensions groups = dnn::scales_shape(each.attributes, each.shape);
      const bool has_zps = detail::is_integer(quantized);
      const auto src = guarded_tensor::random({wide, each.shape, each.strides}, -9, 9, turn, turn % 7 == 0 ? 1 : 0);
      const auto scales = guarded_tensor::random({detail::scale_types.at(turn % 4), groups}, 0.05, 1.5, 2);
      const auto zps = guarded_tensor::random({has_zps ? quantized : data_type::s8, groups}, 0, has_zps ? 7 : 0, 3);
      const guarded_tensor packed({quantized, each.shape, each.strides}), back(src.layout());

      quantization_attributes attributes = each.attributes;
      std::optional<const_tensor_view> scales_view, zps_view;
      if (turn % 2 == 0) {
        scales_view = scales.view();
        if (has_zps) zps_view = zps.view();
      } else {
        for (const double scale : scales.read()) attributes.scales.push_back(static_cast<float>(scale));
        for (const double zp : has_zps ? zps.read() : std::vector<double>())
          attributes.zps.push_back(static_cast<std::int64_t>(zp));
      }
      dnn::quantize({}, attributes, src.view(), packed.view(), scales_view, zps_view);
      dnn::dequantize({}, attributes, packed.view(), back.view(), scales_view, zps_view);

      // Each step is rounded to f32, as the definition has it.
      std::vector<expectation> expected, expected_back;
      for_each_index(each.shape, [&](const indices& at) {
        const double scale = scales[each.group_of(at)], zp = zps[each.group_of(at)];
        expected.push_back(
            {rounded(quantized, rounded(data_type::f32, rounded(data_type::f32, src[at] / scale) + zp))});
        expected_back.push_back({rounded(wide, rounded(data_type::f32, (expected.back().value - zp) * scale))});
      });
      EXPECT_TRUE(packed.matches(expected));
      EXPECT_TRUE(back.matches(expected_back));
    }
  }
}

double largest_of(data_type quantized) { return rounded(quantized, 1e30); }

TEST(quantize_to_fit, computes_each_groups_scale) {
  unsigned turn = 0;
  for (const grouping& each : groupings()) {
    for (const data_type scale_type : detail::scale_types) {
      const data_type quantized = signed_types.at((turn + turn / 8) % 8);
      SCOPED_TRACE(named(each, quantized));
      ++turn;
      const auto src = guarded_tensor::random({float_types[turn % 3], each.shape, each.strides}, -90, 70, turn,
                                              turn % 7 == 0 ? 1 : 0);
      const guarded_tensor dst({quantized, each.shape, each.strides});
      const guarded_tensor scales({scale_type, dnn::scales_shape(each.attributes, each.shape)});
      dnn::quantize_to_fit({}, each.attributes, src.view(), dst.view(), scales.view());

      std::map<indices, double> scale_of;
      for_each_index(each.shape, [&](const indices& at) {
        double& largest = scale_of[each.group_of(at)];
        largest = std::max(largest, std::abs(src[at]));
      });
      std::vector<expectation> expected_scales, expected;
      for (auto& [group, scale] : scale_of) {
        scale = scale_type == data_type::e8m0
                    ? std::ldexp(1, std::ilogb(scale) - std::ilogb(largest_of(quantized)))
                    : rounded(scale_type, rounded(data_type::f32, scale / largest_of(quantized)));
        expected_scales.push_back({scale});
      }
      for_each_index(each.shape, [&](const indices& at) {
        expected.push_back({rounded(quantized, rounded(data_type::f32, src[at] / scale_of[each.group_of(at)]))});
      });
      EXPECT_TRUE(scales.matches(expected_scales));
      EXPECT_TRUE(dst.matches(expected));
    }
  }
}

TEST(quantize_to_fit, brings_zeros_back_as_zeros_and_keeps_a_nan_to_its_block) {
  const quantization_attributes blocks{per_block, 0, 32};
  for (const std::int64_t count : {64, 61}) {
    for (const data_type scale_type : {data_type::e8m0, data_type::f16}) {
      std::vector<double> values(count);
      values[40] = nan;
      const guarded_tensor src({data_type::f32, {count}}, values), packed({data_type::f4_e2m1, {count}}),
          scales({scale_type, {2}}), back(src.layout());
      dnn::quantize_to_fit({}, blocks, src.view(), packed.view(), scales.view());
      dnn::dequantize({}, blocks, packed.view(), back.view(), scales.view());
      std::vector<expectation> expected(32, {0});
      expected.resize(count, {nan});
      EXPECT_TRUE(back.matches(expected));
    }
  }
}

TEST(quantize_to_fit, reads_blocks_and_rows_once) {
  const tensor_layout src(data_type::bf16, {64, 4096}), dst(data_type::f8_e4m3, {64, 4096});
  EXPECT_EQ(dnn::quantize_to_fit_plan({per_block, 1, 32}, src, dst, {data_type::e8m0, {64, 128}}).launches().size(), 1);
  EXPECT_EQ(dnn::quantize_to_fit_plan({per_channel, 0}, src, dst, {data_type::f32, {64}}).launches().size(), 1);
}

std::vector<double> to_s8(const std::vector<double>& values, const quantization_attributes& attributes) {
  const guarded_tensor src({data_type::f32, {std::ssize(values)}}, values), dst({data_type::s8, {std::ssize(values)}});
  dnn::quantize({}, attributes, src.view(), dst.view());
  return dst.read();
}

TEST(quantize, rounds_ties_to_even_and_adds_the_zero_point_when_told) {
  EXPECT_EQ(to_s8({0.5, 1.5, 2.5, -2.5, 300, -300, nan, infinity}, {.scales = {1}}),
            (std::vector<double>{0, 2, 2, -2, 127, -128, 0, 127}));
  EXPECT_EQ(to_s8({0.5}, {.scales = {1}, .zps = {1}})[0], 2);
  EXPECT_EQ(to_s8({0.5}, {.scales = {1}, .zps = {1}, .zp_order = dnn::zero_point_order::after_rounding})[0], 1);
}

TEST(quantize, leaves_its_listed_scales_to_a_graph) {
  const stream work;
  const guarded_tensor src({data_type::f32, {2}}, {8, 8}), dst({data_type::s8, {2}}), other({data_type::s8, {2}});
  const auto with_scales = [](float second) {
    return quantization_attributes{.qtype = per_channel, .axis = 0, .scales = {1, second}};
  };
  std::optional<dnn::quantize_plan> plan(std::in_place, with_scales(2), src.layout(), dst.layout());
  const raw_graph replay(work, [&] {
    plan->run(work, src.data(), dst.data());
    dnn::quantize(work, with_scales(4), src.view(), other.view());
  });
  plan.emplace(with_scales(8), src.layout(), dst.layout());
  replay.replay(work);
  EXPECT_TRUE(dst.matches({{8}, {4}}));
  EXPECT_TRUE(other.matches({{8}, {2}}));
}

TEST(quantize, refuses_bad_arguments) {
  const tensor_layout src(data_type::f32, {2, 64}), one(data_type::f32, {1});
  const auto refuses = [&](const quantization_attributes& attributes, data_type to, const fragments& wanted,
                           const std::optional<tensor_layout>& scales = {}) {
    return is_refused([&] { dnn::quantize_plan(attributes, src, {to, {2, 64}}, scales); }, wanted);
  };
  EXPECT_TRUE(refuses({}, data_type::s8, {"quantize: scales has 0 values, and needs 1"}));
  EXPECT_TRUE(refuses({.qtype = per_channel, .axis = 0, .scales = {1}}, data_type::s8, {"needs 2"}));
  EXPECT_TRUE(refuses({.qtype = per_channel, .axis = 2}, data_type::s8, {"axis = 2"}));
  EXPECT_TRUE(refuses({.scales = {0}}, data_type::s8, {"scales[0] = 0"}));
  EXPECT_TRUE(refuses({.scales = {NAN}}, data_type::s8, {"not finite"}));
  EXPECT_TRUE(refuses({.scales = {1}, .zps = {8}}, data_type::s4, {"zps[0] = 8", "-8 to 7"}));
  EXPECT_TRUE(refuses({.scales = {1}, .zps = {0}}, data_type::f8_e4m3, {"f8_e4m3 takes none"}));
  EXPECT_TRUE(is_unsupported([&] { dnn::quantize_plan({.scales = {1}}, src, {data_type::bf16, {2, 64}}); },
                             {"dst's type = bf16", "s4 or u4"}));
  EXPECT_TRUE(refuses({.scales = {1}}, data_type::s8, {"one way"}, one));
  EXPECT_TRUE(refuses({.block_size = 32, .scales = {1}}, data_type::s8, {"qtype = per_block"}));
  EXPECT_TRUE(refuses({per_block}, data_type::s8, {"block_size = 0"}));
  EXPECT_TRUE(refuses({per_block, 1, 32}, data_type::s8, {"scales has shape [1], and must have [2, 2]"}, one));
  EXPECT_TRUE(
      is_unsupported([&] { dnn::quantize_to_fit_plan({}, src, {data_type::u8, {2, 64}}, one); }, {"dst's type = u8"}));

  const buffer<float> floats(128);
  const buffer<std::int8_t> bytes(128);
  const dnn::quantize_plan on_device({}, src, {data_type::s8, {2, 64}}, one),
      listed({.scales = {1}}, src, {data_type::s8, {2, 64}});
  EXPECT_TRUE(is_refused([&] { on_device.run({}, floats.data(), bytes.data()); }, {"scales is null"}));
  EXPECT_TRUE(is_refused([&] { listed.run({}, floats.data(), bytes.data(), floats.data()); }, {"the plan has none"}));
}

}  // namespace
}  // namespace gantry::test
