#include <gantry/dnn/quantize.hpp>

#include "kernels/convert/conversion_launch.hpp"
#include "kernels/convert/quantization.hpp"
#include "kernels/planning/planner.hpp"
#include "launch/graph/graph_resources.hpp"

namespace gantry::detail {
namespace {

/// The device's copy of the scales and zero points that were given as attributes.
using listed_factors = std::pair<buffer<float>, buffer<std::int32_t>>;

/// Quantize and Dequantize differ only in their kind.
implementation<dnn::quantize_op::addresses> plan_rescaling(planner& plan, conversion_kind kind,
                                                           const dnn::quantization_attributes& given,
                                                           const dnn::quantize_op::layouts& of) {
  conversion shape = checked_quantization(plan, kind, given, of.src, of.dst, of.scales, of.zps);
  plan.allow_in_place({"src", "dst"});
  if (shape.count == 0) return no_launches();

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
