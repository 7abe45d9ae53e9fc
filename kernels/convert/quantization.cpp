#include "kernels/convert/quantization.hpp"

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/convert/conversion_launch.hpp"

namespace gantry::detail {
namespace {

using dnn::quantization_type;

constexpr std::array quantized_types{data_type::f8_e5m2,      data_type::f8_e4m3, data_type::f8_e5m2_fnuz,
                                     data_type::f8_e4m3_fnuz, data_type::f4_e2m1, data_type::f4_e3m0,
                                     data_type::s32,          data_type::s8,      data_type::u8,
                                     data_type::s4,           data_type::u4};

void check_listed_values(const checks& require, const dnn::quantization_attributes& given, bool divides,
                         data_type quantized, const tensor_layout& wanted) {
  const auto check_count = [&](const char* field, std::int64_t count) {
    if (count == wanted.element_count()) return;
    require.refuse(field, " has ", count, " values, and needs ", wanted.element_count(), ", for shape ",
                   wanted.shape());
  };
  check_count("scales", std::ssize(given.scales));
  for (std::size_t i = 0; i < given.scales.size(); ++i) {
    if (!std::isfinite(given.scales[i])) require.refuse("scales[", i, "] = ", given.scales[i], " is not finite");
    if (divides && given.scales[i] == 0) require.refuse("scales[", i, "] = 0, and src would be divided by it");
  }
  if (given.zps.empty()) return;
  check_count("zps", std::ssize(given.zps));
  const auto [lowest, highest] = range_of(quantized);
  for (std::size_t i = 0; i < given.zps.size(); ++i) {
    if (given.zps[i] >= lowest && given.zps[i] <= highest) continue;
    require.refuse("zps[", i, "] = ", given.zps[i], " is outside ", name_of(quantized), "; use ", lowest, " to ",
                   highest);
  }
}

walked_tensor walked(const checks& require, const char* field, const std::optional<tensor_layout>& layout,
                     quantization_type qtype, int axis, const dimensions& wanted) {
  if (!layout || (qtype == quantization_type::per_tensor && layout->element_count() == 1)) return {};
  if (layout->shape() != wanted) require.refuse(field, " has shape ", layout->shape(), ", and must have ", wanted);
  walked_tensor tensor;
  if (qtype == quantization_type::per_channel) {
    tensor.strides.at(axis) = layout->strides()[0];
  } else {
    tensor = *layout;
    tensor.steps_by_block = true;
  }
  return tensor;
}

}  // namespace

dimensions checked_scales_shape(const checks& require, const dnn::quantization_attributes& attributes,
                                const dimensions& src_shape) {
  require.choice("qtype", attributes.qtype, {"per_tensor", "per_channel", "per_block"});
  if (attributes.qtype != quantization_type::per_block && attributes.block_size != 0) {
    require.refuse("block_size = ", attributes.block_size, " has no effect; set qtype = per_block");
  }
  if (attributes.qtype == quantization_type::per_tensor) return {1};
  const int axis = require.axis("axis", attributes.axis, src_shape.size());
  if (attributes.qtype == quantization_type::per_channel) return {src_shape[axis]};

  if (attributes.block_size < 1) require.refuse("block_size = ", attributes.block_size, "; per_block needs at least 1");
  std::vector shape(src_shape.begin(), src_shape.end());
  shape[axis] = divide_up(shape[axis], attributes.block_size);
  return shape;
}

conversion checked_quantization(const checks& require, conversion_kind kind,
                                const dnn::quantization_attributes& attributes, const tensor_layout& src,
                                const tensor_layout& dst, std::optional<tensor_layout> scales,
                                std::optional<tensor_layout> zps) {
  const bool quantizes = kind == conversion_kind::quantize;
  const data_type quantized = (quantizes ? dst : src).type();
  require.type(quantizes ? "src's type" : "dst's type", (quantizes ? src : dst).type(), working_types);
  require.type(quantizes ? "dst's type" : "src's type", quantized, quantized_types);
  require.choice("zp_order", attributes.zp_order, {"before_rounding", "after_rounding"});
  require.choice("overflow", attributes.overflow, {"saturate", "non_finite"});
  require.output("dst", dst, src.shape());
  if (!is_integer(quantized) && (zps || !attributes.zps.empty())) {
    require.refuse("zps are given, and ", name_of(quantized), " takes none; only integers do");
  }

  const dimensions wanted = checked_scales_shape(require, attributes, src.shape());
  if ((scales || zps) && !(attributes.scales.empty() && attributes.zps.empty())) {
    require.refuse("scales and zps are given both as attributes and as tensors; give them one way");
  }
  if (!scales) {
    if (zps) require.refuse("zps is a tensor, and scales is not; give both the same way");
    scales.emplace(data_type::f32, wanted);
    if (!attributes.zps.empty()) zps.emplace(data_type::s32, wanted);
    check_listed_values(require, attributes, quantizes, quantized, *scales);
  }
  require.type("scales' type", scales->type(), scale_types);
  if (zps) require.type("zps' type", zps->type(), integer_types);

  const quantization_type qtype = attributes.qtype;
  const int axis = qtype == quantization_type::per_tensor ? -1 : require.axis("axis", attributes.axis, src.rank());
  const std::array<walked_tensor, 4> tensors{dst, src, walked(require, "scales", scales, qtype, axis, wanted),
                                             walked(require, "zps", zps, qtype, axis, wanted)};
  conversion shape{.kind = kind,
                   .dst = {.type = dst.type()},
                   .src = {.type = src.type()},
                   .scales = {.type = scales->type()},
                   .zero_points = {.type = zps ? zps->type() : data_type::undef},
                   .adds_zero_point_last = attributes.zp_order == dnn::zero_point_order::after_rounding,
                   .rounding = {attributes.overflow},
                   .count = src.element_count()};
  if (shape.count > 0) lay_out(shape, src.shape(), tensors, axis, std::max<std::int64_t>(attributes.block_size, 1));
  return shape;
}

}  // namespace gantry::detail
