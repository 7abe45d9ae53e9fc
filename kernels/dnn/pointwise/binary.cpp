#include <gantry/dnn/binary.hpp>

#include "kernels/dnn/pointwise/pointwise.hpp"

namespace gantry::detail {
namespace {

dimensions joint_shape(const tensor_checks& require, const dimensions& first, const dimensions& second) {
  std::vector<std::int64_t> shape(std::max(first.size(), second.size()), 1);
  for (const dimensions& own : {first, second}) {
    auto joint = shape.end() - own.size();
    for (const std::int64_t extent : own) {
      if (extent != 1 && *joint != 1 && extent != *joint)
        require.refuse("the shapes ", first, " and ", second, " do not broadcast together");
      if (extent != 1) *joint = extent;
      ++joint;
    }
  }
  return shape;
}

auto plan_broadcast(const tensor_checks& require, const pointwise_function& function, dnn::broadcast_rule rule,
                    const named_layouts& inputs, const tensor_layout& dst) {
  require.choice("auto_broadcast", rule, {"numpy", "none"});
  dimensions shape = inputs[0].layout.shape();
  for (const auto& [field, layout] : inputs) {
    if (rule == dnn::broadcast_rule::none && layout.shape() != shape) {
      require.refuse(field, " has shape ", layout.shape(), " and ", inputs[0].field, " has ", shape,
                     ", which auto_broadcast = none forbids");
    }
    shape = joint_shape(require, shape, layout.shape());
  }
  return planned_pointwise(require, function, inputs, named_layout{"dst", dst}, shape);
}

}  // namespace

template <>
auto builder<dnn::binary_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.choice("function", given.function,
              {"add", "subtract", "multiply", "divide", "maximum", "minimum", "squared_difference", "add_square",
               "equal", "not_equal", "greater", "greater_equal", "less", "less_equal", "logical_and", "logical_or"});
  plan.allow_in_place({"src_0", "src_1", "dst"});
  return plan_broadcast(plan, {.kind = pointwise_kind::binary, .binary = given.function}, given.auto_broadcast,
                        {{"src_0", of.src_0}, {"src_1", of.src_1}}, of.dst);
}

template <>
auto builder<dnn::select_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.allow_in_place({"cond", "src_0", "src_1", "dst"});
  return plan_broadcast(plan, {pointwise_kind::select}, given.auto_broadcast,
                        {{"cond", of.cond}, {"src_0", of.src_0}, {"src_1", of.src_1}}, of.dst);
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions broadcast_shape(const dimensions& first, const dimensions& second) {
  return detail::joint_shape({"broadcast_shape"}, first, second);
}

}  // namespace gantry::dnn
