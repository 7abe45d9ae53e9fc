#include <gantry/dnn/per_channel.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/dnn/pointwise/pointwise.hpp"
#include "kernels/dnn/reduce/reduction.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

tensor_layout beside_channels(const tensor_checks& require, const dnn::bias_add_attributes& given,
                              const named_layout& tensor, const named_layout& bias) {
  const int axis = require.channel_axis(given.data_format, tensor.field, tensor.layout);
  require.shape(bias.field, bias.layout, {tensor.layout.shape()[axis]});
  return widened(bias.layout, tensor.layout.rank(), tensor.layout.rank() - 1 - axis);
}

tensor_layout slope_beside(const tensor_checks& require, const dnn::prelu_attributes& given, const tensor_layout& src,
                           const tensor_layout& slope) {
  require.choice("data_format", given.data_format, {"nxc", "ncx"});
  const bool follows_axis_1 =
      slope.rank() == 1 && src.rank() > 1 && given.per_channel_broadcast && given.data_format == dnn::data_format::ncx;
  if (!follows_axis_1) require.broadcast("slope", slope, src.shape());
  return widened(slope, src.rank(), follows_axis_1 ? src.rank() - 2 : 0);
}

/// Each element's term of diff_slope goes to the workspace, and a reduction sums those.
struct planned_prelu_backward {
  std::size_t terms_bytes;
  planned_pointwise to_terms, to_diff_src;
  planned_reduction to_diff_slope;

  void run(const context& on, const dnn::prelu_backward_op::addresses& at) const {
    const run_workspace workspace({dnn::prelu_backward_op::name}, on, workspace_bytes());
    auto* const terms = workspace.as<std::byte>();
    const context following = terms == nullptr ? on : chained(on);
    to_terms.run(on, at.src, at.diff_dst, static_cast<void*>(terms));
    to_diff_src.run(following, at.src, at.slope, at.diff_dst, at.diff_src);
    to_diff_slope.run(following, terms, at.diff_slope, terms + terms_bytes);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return terms_bytes + to_diff_slope.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(to_terms, to_diff_src, to_diff_slope); }
};

}  // namespace

template <>
auto builder<dnn::bias_add_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.allow_in_place({"src", "bias", "dst"});
  const tensor_layout bias = beside_channels(plan, given, {"src", of.src}, {"bias", of.bias});
  return planned_pointwise(plan, {.kind = pointwise_kind::binary, .binary = dnn::binary_function::add},
                           {{"src", of.src}, {"bias", bias}}, {"dst", of.dst}, of.src.shape());
}

template <>
auto builder<dnn::bias_add_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  const tensor_layout sums = beside_channels(plan, given, {"diff_dst", of.diff_dst}, {"diff_bias", of.diff_bias});
  plan.output("diff_bias", of.diff_bias, of.diff_bias.shape());
  plan.allow_in_place({"diff_dst", "diff_bias"});
  return planned_reduction(plan, dnn::reduce_function::sum, {"diff_dst", of.diff_dst}, {"diff_bias", sums});
}

template <>
auto builder<dnn::prelu_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.allow_in_place({"src", "slope", "dst"});
  return planned_pointwise(plan, {pointwise_kind::prelu},
                           {{"src", of.src}, {"slope", slope_beside(plan, given, of.src, of.slope)}}, {"dst", of.dst},
                           of.src.shape());
}

template <>
auto builder<dnn::prelu_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  const dimensions& shape = of.src.shape();
  const named_layout src{"src", of.src}, diff_dst{"diff_dst", of.diff_dst},
      slope{"slope", slope_beside(plan, given, of.src, of.slope)}, terms{"the workspace", {data_type::f32, shape}};
  plan.shape("diff_dst", of.diff_dst, shape);
  plan.output("diff_slope", of.diff_slope, of.slope.shape());
  plan.allow_in_place({"src", "diff_dst", "diff_src"});
  if (of.src.element_count() == 0) plan.ignore({"slope"});
  return planned_prelu_backward{
      static_cast<std::size_t>(round_up(static_cast<std::int64_t>(terms.layout.size_bytes()), 16)),
      {plan, {pointwise_kind::slope_gradient}, {src, diff_dst}, terms, shape},
      {plan, {pointwise_kind::prelu_gradient}, {src, slope, diff_dst}, {"diff_src", of.diff_src}, shape},
      {plan, dnn::reduce_function::sum, terms, {"diff_slope", slope_beside(plan, given, of.src, of.diff_slope)}}};
}

}  // namespace gantry::detail
