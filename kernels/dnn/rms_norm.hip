#include <gantry/dnn/rms_norm.hpp>

#include "kernels/dnn/rms_norm_rule.hpp"
#include "kernels/dnn/row_plan.hpp"

namespace gantry::dnn {
namespace {

using state_type = detail::row_plan<detail::rms_norm_rule>;

auto plan_rms_norm(const rms_norm_attributes& attributes, const tensor_layout& src,
                   const std::optional<tensor_layout>& gamma, const tensor_layout& dst) {
  constexpr detail::tensor_checks require{"rms_norm"};
  const int first = require.axis("begin_norm_axis", attributes.begin_norm_axis, src.rank());
  require.epsilon(attributes.epsilon);
  const dimensions normalised(std::span(src.shape().begin() + first, src.shape().end()));
  if (gamma && gamma->shape() != normalised) {
    require.refuse("gamma has shape ", gamma->shape(), ", and must have that of the normalised axes, ", normalised);
  }
  return std::make_shared<state_type>(require, detail::rms_norm_rule{attributes.epsilon}, src, dst, first, src.rank(),
                                      gamma);
}

}  // namespace

rms_norm_plan::rms_norm_plan(const rms_norm_attributes& attributes, const tensor_layout& src,
                             const std::optional<tensor_layout>& gamma, const tensor_layout& dst)
    : plan(plan_rms_norm(attributes, src, gamma, dst)) {}

void rms_norm_plan::run(const context& on, input_pointer src, input_pointer gamma, output_pointer dst) const {
  state<state_type>().run(on, src, dst, gamma);
}

void rms_norm(const context& on, const rms_norm_attributes& attributes, const const_tensor_view& src,
              const const_tensor_view& gamma, const tensor_view& dst) {
  detail::plan_and_run<rms_norm_plan>(on, attributes, src, gamma, dst);
}

void rms_norm(const context& on, const rms_norm_attributes& attributes, const const_tensor_view& src,
              const tensor_view& dst) {
  const scoped_device on_device(on.stream().device());
  rms_norm_plan(attributes, src.layout, std::nullopt, dst.layout).run(on, src.data, nullptr, dst.data);
}

}  // namespace gantry::dnn
