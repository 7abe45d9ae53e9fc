#include <gantry/dnn/unary.hpp>

#include <cmath>
#include <limits>

#include "kernels/dnn/pointwise/pointwise.hpp"

namespace gantry::detail {
namespace {

pointwise_function checked_function(const checks& require, const dnn::unary_attributes& given, pointwise_kind kind) {
  const std::initializer_list<const char*> names{
      "abs",        "clamp", "elu",    "exp",   "gelu_erf",    "gelu_tanh",   "hard_sigmoid", "hard_swish",
      "leaky_relu", "log",   "mish",   "pow",   "reciprocal",  "relu",        "round",        "sigmoid",
      "softplus",   "sqrt",  "square", "swish", "tanh",        "ceil",        "floor",        "negate",
      "erf",        "rsqrt", "sin",    "tan",   "logical_not", "bounded_relu"};
  require.choice("function", given.function, names);
  const char* name = std::data(names)[static_cast<int>(given.function)];

  using enum dnn::unary_function;
  const auto number = [&](const char* field, std::optional<float> value,
                          std::initializer_list<dnn::unary_function> needed_by,
                          std::initializer_list<dnn::unary_function> optional_for, float otherwise) {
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

}  // namespace

template <>
auto builder<dnn::unary_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.allow_in_place({"src", "dst"});
  return planned_pointwise(plan, checked_function(plan, given, pointwise_kind::unary), {{"src", of.src}},
                           {"dst", of.dst}, of.src.shape());
}

template <>
auto builder<dnn::unary_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  const bool uses_dst = given.use_dst && can_use_dst(given.function);
  const auto function =
      checked_function(plan, given, uses_dst ? pointwise_kind::gradient_from_dst : pointwise_kind::gradient_from_src);
  const dimensions& shape = of.src_or_dst.shape();
  plan.shape("diff_dst", of.diff_dst, shape);
  plan.allow_in_place({"src_or_dst", "diff_dst", "diff_src"});
  return planned_pointwise(plan, function, {{uses_dst ? "dst" : "src", of.src_or_dst}, {"diff_dst", of.diff_dst}},
                           {"diff_src", of.diff_src}, shape);
}

}  // namespace gantry::detail
