#include <gantry/dnn/unary.hpp>

#include <cmath>
#include <limits>

#include "kernels/dnn/pointwise.hpp"

namespace gantry::dnn {
namespace {

using detail::pointwise_kind, detail::pointwise_state;

detail::pointwise_function checked_function(const detail::checks& require, const unary_attributes& given,
                                            pointwise_kind kind) {
  const std::initializer_list<const char*> names{
      "abs",        "clamp", "elu",    "exp",   "gelu_erf",    "gelu_tanh",   "hard_sigmoid", "hard_swish",
      "leaky_relu", "log",   "mish",   "pow",   "reciprocal",  "relu",        "round",        "sigmoid",
      "softplus",   "sqrt",  "square", "swish", "tanh",        "ceil",        "floor",        "negate",
      "erf",        "rsqrt", "sin",    "tan",   "logical_not", "bounded_relu"};
  require.choice("function", given.function, names);
  const char* name = std::data(names)[static_cast<int>(given.function)];

  using enum unary_function;
  const auto number = [&](const char* field, std::optional<float> value,
                          std::initializer_list<unary_function> needed_by,
                          std::initializer_list<unary_function> optional_for, float otherwise) {
    const bool is_needed = std::ranges::count(needed_by, given.function) > 0;
    if (is_needed && !value) require.refuse(name, " needs ", field);
    if (!value) return otherwise;
    if (!is_needed && std::ranges::count(optional_for, given.function) == 0)
      require.refuse(field, " = ", *value, " is given, and ", name, " takes none");
    if (std::isnan(*value)) require.refuse(field, " is NaN");
    return *value;
  };
  const float alpha = number("alpha", given.alpha, {elu, hard_sigmoid, leaky_relu}, {swish, bounded_relu},
                             given.function == swish ? 1 : 0);
  const float beta = number("beta", given.beta, {hard_sigmoid, pow}, {softplus}, 1);
  const float min = number("min", given.min, {clamp}, {bounded_relu}, 0);
  const float max = number("max", given.max, {clamp}, {bounded_relu}, std::numeric_limits<float>::infinity());
  if (given.function == logical_not && kind != pointwise_kind::unary) require.refuse("logical_not has no gradient");
  if (min > max) require.refuse("min = ", min, " is above max = ", max);
  if (given.function == softplus && beta == 0) require.refuse("beta = 0 would divide softplus by 0");
  if (kind == pointwise_kind::gradient_from_dst && given.function == elu && alpha < 0) {
    require.refuse("alpha = ", alpha, " hides the sign of src from elu's dst; set use_dst = false, and give src");
  }
  if (given.function == clamp || given.function == bounded_relu) return {kind, given.function, {}, min, max, alpha};
  return {kind, given.function, {}, alpha, beta};
}

auto plan_backward(const unary_attributes& given, const tensor_layout& known, const tensor_layout& diff_dst,
                   const tensor_layout& diff_src) {
  constexpr detail::tensor_checks require{"unary_backward"};
  const bool uses_dst = given.use_dst && detail::can_use_dst(given.function);
  const auto function = checked_function(
      require, given, uses_dst ? pointwise_kind::gradient_from_dst : pointwise_kind::gradient_from_src);
  require.shape("diff_dst", diff_dst, known.shape());
  return std::make_shared<pointwise_state>(
      require, function, detail::named_layouts{{uses_dst ? "dst" : "src", known}, {"diff_dst", diff_dst}},
      detail::named_layout{"diff_src", diff_src}, known.shape());
}

auto plan_forward(const unary_attributes& given, const tensor_layout& src, const tensor_layout& dst) {
  constexpr detail::checks require{"unary"};
  return std::make_shared<pointwise_state>(require, checked_function(require, given, pointwise_kind::unary),
                                           detail::named_layouts{{"src", src}}, detail::named_layout{"dst", dst},
                                           src.shape());
}

}  // namespace

unary_plan::unary_plan(const unary_attributes& attributes, const tensor_layout& src, const tensor_layout& dst)
    : plan(plan_forward(attributes, src, dst)) {}

void unary_plan::run(const context& on, input_pointer src, output_pointer dst) const {
  state<pointwise_state>().run(on, {src}, dst);
}

unary_backward_plan::unary_backward_plan(const unary_attributes& attributes, const tensor_layout& src_or_dst,
                                         const tensor_layout& diff_dst, const tensor_layout& diff_src)
    : plan(plan_backward(attributes, src_or_dst, diff_dst, diff_src)) {}

void unary_backward_plan::run(const context& on, input_pointer src_or_dst, input_pointer diff_dst,
                              output_pointer diff_src) const {
  state<pointwise_state>().run(on, {src_or_dst, diff_dst}, diff_src);
}

void unary(const context& on, const unary_attributes& attributes, const const_tensor_view& src,
           const tensor_view& dst) {
  detail::plan_and_run<unary_plan>(on, attributes, src, dst);
}

void unary_backward(const context& on, const unary_attributes& attributes, const const_tensor_view& src_or_dst,
                    const const_tensor_view& diff_dst, const tensor_view& diff_src) {
  detail::plan_and_run<unary_backward_plan>(on, attributes, src_or_dst, diff_dst, diff_src);
}

}  // namespace gantry::dnn
