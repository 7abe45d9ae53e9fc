// Checks the attributes and layouts of Quantize and Dequantize, and turns them into a conversion.
#include <gantry/dnn/quantize.hpp>

#include <cmath>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/convert/conversion_launch.hpp"
#include "kernels/convert/tile_scaling.hpp"
#include "launch/graph/graph_resources.hpp"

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

dimensions checked_scales_shape(const checks& require, const dnn::quantization_attributes& attributes,
                                const dimensions& src_shape) {
  require.choice("qtype", attributes.qtype, {"per_tensor", "per_channel", "per_block"});
  if (attributes.qtype != quantization_type::per_block && attributes.block_size != 0) {
    require.refuse("block_size = ", attributes.block_size, " has no effect; set qtype = per_block");
  }
  const std::int64_t second = attributes.second_block_size;
  if (second < 1 || (second > 1 && attributes.qtype != quantization_type::per_block))
    require.refuse("second_block_size = ", second, " must be 1 or, with per_block, more");
  if (attributes.qtype == quantization_type::per_tensor) return {1};
  const int axis = require.axis("axis", attributes.axis, src_shape.size());
  if (attributes.qtype == quantization_type::per_channel) return {src_shape[axis]};

  if (attributes.block_size < 1) require.refuse("block_size = ", attributes.block_size, "; per_block needs at least 1");
  std::vector shape(src_shape.begin(), src_shape.end());
  shape[axis] = divide_up(shape[axis], attributes.block_size);
  if (second == 1) return shape;
  const int rank = src_shape.size(), other = 2 * rank - 3 - axis;
  if (rank < 2 || axis < rank - 2)
    require.refuse("second_block_size needs axis to be one of the last two, of two or more");
  shape[other] = divide_up(shape[other], second);
  return shape;
}

/// Scales and zero points that the attributes hold are laid out as dense f32 and s32.
conversion checked_quantization(const checks& require, conversion_kind kind,
                                const dnn::quantization_attributes& attributes, const tensor_layout& src,
                                const tensor_layout& dst, std::optional<tensor_layout> scales,
                                std::optional<tensor_layout> zps) {
  const bool quantizes = kind == conversion_kind::quantize;
  const data_type quantized = (quantizes ? dst : src).type();
  require.type_of(quantizes ? "src" : "dst", (quantizes ? src : dst).type(), working_types);
  require.type_of(quantizes ? "dst" : "src", quantized, quantized_types);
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
  if (shape.count > 0 && attributes.second_block_size == 1)
    lay_out(shape, src.shape(), tensors, axis, std::max<std::int64_t>(attributes.block_size, 1));
  return shape;
}

template <class Addresses>
implementation<Addresses> plan_tiles(const planner& plan, const conversion& shape,
                                     const dnn::quantization_attributes& given, bool fits) {
  const tensor_layout* const scales = plan.layout_of("scales");
  if (scales == nullptr) plan.refuse_unsupported("second_block_size needs scales that are a tensor");
  return {plan_tile_scaling(plan, shape, given, {*plan.layout_of("src"), *plan.layout_of("dst"), *scales}, fits),
          [shape](const auto& launch, const context& on, const Addresses& at) {
            conversion problem = shape.between(at.src, at.dst);
            problem.scales.data = at.scales;
            launch.run(on, problem);
          }};
}

/// The device's copy of the scales and zero points that were given as attributes.
using listed_factors = std::pair<buffer<float>, buffer<std::int32_t>>;

/// Quantize and Dequantize differ only in their kind.
implementation<dnn::quantize_op::addresses> plan_rescaling(planner& plan, conversion_kind kind,
                                                           const dnn::quantization_attributes& given,
                                                           const dnn::quantize_op::layouts& of) {
  conversion shape = checked_quantization(plan, kind, given, of.src, of.dst, of.scales, of.zps);
  plan.allow_in_place({"src", "dst"});
  if (shape.count == 0) return no_launches();
  if (given.second_block_size > 1) return plan_tiles<dnn::quantize_op::addresses>(plan, shape, given, false);

  std::shared_ptr<listed_factors> listed;  // A graph that captures a run shares these.
  if (given.scales.size() == 1) {
    shape.only_scale = given.scales[0];
    shape.only_zero_point = given.zps.empty() ? 0 : static_cast<std::int32_t>(given.zps[0]);
  } else if (!of.scales) {
    listed = std::make_shared<listed_factors>(buffer<float>(given.scales), buffer<std::int32_t>(given.zps));
    plan.keep_out_of_cache();
  }
  return {conversion_launch(shape), [shape, listed](const auto& launch, const context& on, const auto& at) {
            conversion problem = shape.between(at.src, at.dst);
            problem.scales.data = listed ? listed->first.data() : at.scales;
            problem.zero_points.data = listed ? listed->second.data() : at.zps;
            if (listed) keep_alive_in_capture(on.stream(), listed);
            launch(on, problem);
          }};
}

}  // namespace

template <>
auto builder<dnn::quantize_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  return plan_rescaling(plan, conversion_kind::quantize, given, of);
}

template <>
auto builder<dnn::dequantize_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  return plan_rescaling(plan, conversion_kind::dequantize, given, of);
}

template <>
auto builder<dnn::quantize_to_fit_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  const conversion shape = checked_quantization(plan, conversion_kind::quantize, given, of.src, of.dst, of.scales, {});
  if (is_unsigned(of.dst.type()) || of.dst.type() == data_type::s32)
    plan.refuse_unsupported("dst's type = ", name_of(of.dst.type()),
                            " is not offered; use s8, s4 or a float of 8 or 4 bits");
  if (of.scales.element_count() > 1 &&
      of.scales.strides() != tensor_layout(of.scales.type(), of.scales.shape()).strides())
    plan.refuse_unsupported("scales has strides ", of.scales.strides(), ", and must be dense");
  if (of.scales.element_count() == 0) return no_launches();
  if (given.second_block_size > 1) return plan_tiles<addresses>(plan, shape, given, true);

  // Even an empty src has scales to write, for its groups with no element, unless their pointer is null.
  if (shape.count == 0) plan.allow_null("scales");
  return {fitting_launch(shape, of.scales.element_count()),
          [shape](const auto& launch, const context& on, const addresses& at) {
            conversion problem = shape.between(at.src, at.dst);
            problem.scales.data = at.scales;
            if (at.scales != nullptr) launch(on, {dnn::quantize_to_fit_op::name}, problem);
          }};
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions scales_shape(const quantization_attributes& attributes, const dimensions& src_shape) {
  return detail::checked_scales_shape({"scales_shape"}, attributes, src_shape);
}

}  // namespace gantry::dnn
