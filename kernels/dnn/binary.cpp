#include <gantry/dnn/binary.hpp>

#include "kernels/dnn/pointwise.hpp"

namespace gantry::dnn {
namespace {

using detail::named_layout, detail::named_layouts, detail::pointwise_kind, detail::pointwise_state,
    detail::tensor_checks;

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

auto plan_broadcast(const tensor_checks& require, const detail::pointwise_function& function, broadcast_rule rule,
                    const named_layouts& inputs, const tensor_layout& dst) {
  require.choice("auto_broadcast", rule, {"numpy", "none"});
  dimensions shape = inputs[0].layout.shape();
  for (const auto& [field, layout] : inputs) {
    if (rule == broadcast_rule::none && layout.shape() != shape) {
      require.refuse(field, " has shape ", layout.shape(), " and ", inputs[0].field, " has ", shape,
                     ", which auto_broadcast = none forbids");
    }
    shape = joint_shape(require, shape, layout.shape());
  }
  return std::make_shared<pointwise_state>(require, function, inputs, named_layout{"dst", dst}, shape);
}

auto plan_binary(const binary_attributes& given, const tensor_layout& src_0, const tensor_layout& src_1,
                 const tensor_layout& dst) {
  constexpr tensor_checks require{"binary"};
  require.choice("function", given.function,
                 {"add", "subtract", "multiply", "divide", "maximum", "minimum", "squared_difference", "add_square",
                  "equal", "not_equal", "greater", "greater_equal", "less", "less_equal", "logical_and", "logical_or"});
  return plan_broadcast(require, {.kind = pointwise_kind::binary, .binary = given.function}, given.auto_broadcast,
                        {{"src_0", src_0}, {"src_1", src_1}}, dst);
}

}  // namespace

dimensions broadcast_shape(const dimensions& first, const dimensions& second) {
  return joint_shape({"broadcast_shape"}, first, second);
}

binary_plan::binary_plan(const binary_attributes& attributes, const tensor_layout& src_0, const tensor_layout& src_1,
                         const tensor_layout& dst)
    : plan(plan_binary(attributes, src_0, src_1, dst)) {}

void binary_plan::run(const context& on, input_pointer src_0, input_pointer src_1, output_pointer dst) const {
  state<pointwise_state>().run(on, {src_0, src_1}, dst);
}

void binary(const context& on, const binary_attributes& attributes, const const_tensor_view& src_0,
            const const_tensor_view& src_1, const tensor_view& dst) {
  detail::plan_and_run<binary_plan>(on, attributes, src_0, src_1, dst);
}

select_plan::select_plan(const select_attributes& attributes, const tensor_layout& cond, const tensor_layout& src_0,
                         const tensor_layout& src_1, const tensor_layout& dst)
    : plan(plan_broadcast({"select"}, {pointwise_kind::select}, attributes.auto_broadcast,
                          {{"cond", cond}, {"src_0", src_0}, {"src_1", src_1}}, dst)) {}

void select_plan::run(const context& on, input_pointer cond, input_pointer src_0, input_pointer src_1,
                      output_pointer dst) const {
  state<pointwise_state>().run(on, {cond, src_0, src_1}, dst);
}

void select(const context& on, const select_attributes& attributes, const const_tensor_view& cond,
            const const_tensor_view& src_0, const const_tensor_view& src_1, const tensor_view& dst) {
  detail::plan_and_run<select_plan>(on, attributes, cond, src_0, src_1, dst);
}

}  // namespace gantry::dnn
