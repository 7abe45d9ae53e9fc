#include <gantry/dnn/softmax.hpp>

#include "kernels/dnn/row_plan.hpp"
#include "kernels/dnn/softmax_rule.hpp"

namespace gantry::dnn {
namespace {

using softmax_state = detail::row_plan<detail::softmax_rule>;

auto plan_softmax(const softmax_attributes& attributes, const tensor_layout& src, const tensor_layout& dst) {
  constexpr detail::tensor_checks require{"softmax"};
  const int axis = require.axis("axis", attributes.axis, src.rank());
  require.choice("mode", attributes.mode, {"none", "inf_as_zero"});
  const detail::softmax_rule rule{attributes.mode == softmax_mode::inf_as_zero};
  return std::make_shared<softmax_state>(require, rule, src, dst, axis, axis + 1);
}

}  // namespace

softmax_plan::softmax_plan(const softmax_attributes& attributes, const tensor_layout& src, const tensor_layout& dst)
    : plan(plan_softmax(attributes, src, dst)) {}

void softmax_plan::run(const context& on, input_pointer src, output_pointer dst) const {
  state<softmax_state>().run(on, src, dst);
}

void softmax(const context& on, const softmax_attributes& attributes, const const_tensor_view& src,
             const tensor_view& dst) {
  detail::plan_and_run<softmax_plan>(on, attributes, src, dst);
}

}  // namespace gantry::dnn
