#include <gantry/dnn/rms_norm.hpp>

#include "kernels/dnn/rms_norm_rule.hpp"
#include "kernels/dnn/row_plan.hpp"

namespace gantry::dnn {
namespace {

using rms_norm_state = detail::row_plan<detail::rms_norm_rule>;
using residual_state = detail::row_plan<detail::residual_rms_norm_rule>;

/// Returns the first axis of a row.
int checked_axis(const detail::tensor_checks& require, const rms_norm_attributes& attributes, const tensor_layout& src,
                 const std::optional<tensor_layout>& gamma) {
  const int first = require.axis("begin_norm_axis", attributes.begin_norm_axis, src.rank());
  require.epsilon(attributes.epsilon);
  const dimensions normalised(std::span(src.shape().begin() + first, src.shape().end()));
  if (gamma && gamma->shape() != normalised) {
    require.refuse("gamma has shape ", gamma->shape(), ", and must have that of the normalised axes, ", normalised);
  }
  return first;
}

auto plan_rms_norm(const rms_norm_attributes& attributes, const tensor_layout& src,
                   const std::optional<tensor_layout>& gamma, const tensor_layout& dst) {
  constexpr detail::tensor_checks require{"rms_norm"};
  return std::make_shared<rms_norm_state>(require, detail::rms_norm_rule{attributes.epsilon}, src, dst,
                                          checked_axis(require, attributes, src, gamma), src.rank(), gamma);
}

constexpr detail::tensor_checks residual_checks{"residual_rms_norm"};

auto plan_with_residual(const rms_norm_attributes& attributes, const residual_rms_norm_layouts& layouts) {
  const auto& [src, residual, dst, gamma, sum] = layouts;
  const int first = checked_axis(residual_checks, attributes, src, gamma);
  residual_checks.working_type("residual", residual);
  residual_checks.shape("residual", residual, src.shape());
  detail::residual_rms_norm_rule rule{{attributes.epsilon}, {residual, first, src.rank()}};
  if (sum) {
    residual_checks.type("sum's type", sum->type(), std::array{src.type()});
    residual_checks.output("sum", *sum, src.shape());
    rule.sum = {*sum, first, src.rank()};
  }
  return std::make_shared<residual_state>(residual_checks, rule, src, dst, first, src.rank(), gamma, std::nullopt,
                                          std::array{detail::operand_memory("residual", residual).in_place(),
                                                     detail::operand_memory("sum", sum).written().in_place()});
}

}  // namespace

rms_norm_plan::rms_norm_plan(const rms_norm_attributes& attributes, const tensor_layout& src,
                             const std::optional<tensor_layout>& gamma, const tensor_layout& dst)
    : plan(plan_rms_norm(attributes, src, gamma, dst)) {}

void rms_norm_plan::run(const context& on, input_pointer src, input_pointer gamma, output_pointer dst) const {
  state<rms_norm_state>().run(on, src, dst, gamma);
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

residual_rms_norm_plan::residual_rms_norm_plan(const rms_norm_attributes& attributes,
                                               const residual_rms_norm_layouts& layouts)
    : plan(plan_with_residual(attributes, layouts)) {}

void residual_rms_norm_plan::run(const context& on, const residual_rms_norm_pointers& pointers) const {
  state<residual_state>().run(on, pointers.src, pointers.dst, pointers.gamma, {},
                              [&](detail::residual_rms_norm_rule& rule) {
                                rule.residual.bind(residual_checks, "residual", pointers.residual);
                                rule.sum.bind(residual_checks, "sum", pointers.sum);
                                return std::array<const void*, 2>{rule.residual.data, rule.sum.data};
                              });
}

void residual_rms_norm(const context& on, const rms_norm_attributes& attributes,
                       const residual_rms_norm_tensors& tensors) {
  const auto& [src, residual, dst, gamma, sum] = tensors;
  detail::plan_and_run_members<residual_rms_norm_plan>(on, attributes, src, residual, dst, gamma, sum);
}

}  // namespace gantry::dnn
