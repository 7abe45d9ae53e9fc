#include <gantry/dnn/rms_norm.hpp>

#include "kernels/dnn/norm/rms_norm_rule.hpp"
#include "kernels/dnn/rows/row_plan.hpp"

namespace gantry::detail {
namespace {

/// Returns the first axis of a row.
int checked_axis(const tensor_checks& require, const dnn::rms_norm_attributes& attributes, const tensor_layout& src,
                 const std::optional<tensor_layout>& gamma) {
  const int first = require.axis("begin_norm_axis", attributes.begin_norm_axis, src.rank());
  require.epsilon(attributes.epsilon);
  if (gamma) require.shape("gamma", *gamma, std::span(src.shape().begin() + first, src.shape().end()));
  return first;
}

}  // namespace

template <>
auto builder<dnn::rms_norm_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  return row_plan(plan, rms_norm_rule{given.epsilon}, of, checked_axis(plan, given, of.src, of.gamma), of.src.rank());
}

template <>
auto builder<dnn::residual_rms_norm_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  const int first = checked_axis(plan, given, of.src, of.gamma), last = of.src.rank();
  plan.working_type("residual", of.residual);
  plan.shape("residual", of.residual, of.src.shape());
  residual_rms_norm_rule rule{{given.epsilon}, {of.residual, first, last}};
  if (of.sum) {
    plan.type_of("sum", of.sum->type(), std::array{of.src.type()});
    plan.output("sum", *of.sum, of.src.shape());
    rule.sum = {*of.sum, first, last};
  }
  plan.allow_in_place({"residual", "sum"});
  return row_plan(plan, rule, of, first, last);
}

}  // namespace gantry::detail
