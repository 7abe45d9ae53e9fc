#include <gantry/dnn/per_channel.hpp>

#include "kernels/core/arithmetic.hpp"
#include "kernels/core/scratch.hpp"
#include "kernels/dnn/pointwise.hpp"
#include "kernels/dnn/reduction.hpp"

namespace gantry::dnn {
namespace {

using detail::named_layout, detail::named_layouts, detail::pointwise_kind, detail::pointwise_state,
    detail::reduction_state, detail::tensor_checks;

tensor_layout beside_channels(const tensor_checks& require, const bias_add_attributes& given,
                              const named_layout& tensor, const named_layout& bias) {
  const int axis = require.channel_axis(given.data_format, tensor.field, tensor.layout);
  require.shape(bias.field, bias.layout, {tensor.layout.shape()[axis]});
  return detail::widened(bias.layout, tensor.layout.rank(), tensor.layout.rank() - 1 - axis);
}

tensor_layout slope_beside(const tensor_checks& require, const prelu_attributes& given, const tensor_layout& src,
                           const tensor_layout& slope) {
  require.choice("data_format", given.data_format, {"nxc", "ncx"});
  const bool follows_axis_1 =
      slope.rank() == 1 && src.rank() > 1 && given.per_channel_broadcast && given.data_format == data_format::ncx;
  if (!follows_axis_1) require.broadcast("slope", slope, src.shape());
  return detail::widened(slope, src.rank(), follows_axis_1 ? src.rank() - 2 : 0);
}

auto plan_bias_add(const bias_add_attributes& given, const tensor_layout& src, const tensor_layout& bias,
                   const tensor_layout& dst) {
  constexpr tensor_checks require{"bias_add"};
  return std::make_shared<pointwise_state>(
      require, detail::pointwise_function{.kind = pointwise_kind::binary, .binary = binary_function::add},
      named_layouts{{"src", src}, {"bias", beside_channels(require, given, {"src", src}, {"bias", bias})}},
      named_layout{"dst", dst}, src.shape());
}

auto plan_bias_add_backward(const bias_add_attributes& given, const tensor_layout& diff_dst,
                            const tensor_layout& diff_bias) {
  constexpr tensor_checks require{"bias_add_backward"};
  const named_layout sums{"diff_bias",
                          beside_channels(require, given, {"diff_dst", diff_dst}, {"diff_bias", diff_bias})};
  require.output("diff_bias", diff_bias, diff_bias.shape());
  return std::make_shared<reduction_state>(require, reduce_function::sum, named_layout{"diff_dst", diff_dst}, sums);
}

auto plan_prelu(const prelu_attributes& given, const tensor_layout& src, const tensor_layout& slope,
                const tensor_layout& dst) {
  constexpr tensor_checks require{"prelu"};
  return std::make_shared<pointwise_state>(
      require, detail::pointwise_function{pointwise_kind::prelu},
      named_layouts{{"src", src}, {"slope", slope_beside(require, given, src, slope)}}, named_layout{"dst", dst},
      src.shape());
}

/// Each element's part of diff_slope goes to the workspace, and is summed from there.
class prelu_backward_state final : public detail::plan_state {
 public:
  static constexpr tensor_checks require{"prelu_backward"};

  prelu_backward_state(const prelu_attributes& given, const tensor_layout& src, const tensor_layout& slope,
                       const tensor_layout& diff_dst, const tensor_layout& diff_src, const tensor_layout& diff_slope)
      : parts_{"the workspace", {data_type::f32, src.shape()}},
        to_parts_(require, {pointwise_kind::slope_gradient}, {{"src", src}, {"diff_dst", diff_dst}}, parts_,
                  src.shape()),
        to_diff_src_(require, {pointwise_kind::prelu_gradient},
                     {{"src", src}, {"slope", slope_beside(require, given, src, slope)}, {"diff_dst", diff_dst}},
                     {"diff_src", diff_src}, src.shape()),
        to_diff_slope_(require, reduce_function::sum, parts_,
                       {"diff_slope", checked_like(slope, given, src, diff_slope)}) {
    require.shape("diff_dst", diff_dst, src.shape());
    using detail::operand_memory;
    operands_ = {operand_memory("src", src).in_place(),
                 {"slope", slope},
                 operand_memory("diff_dst", diff_dst).in_place(),
                 operand_memory("diff_src", diff_src).written().in_place(),
                 operand_memory("diff_slope", diff_slope).written()};
  }

  void run(const context& on, input_pointer src, input_pointer slope, input_pointer diff_dst, output_pointer diff_src,
           output_pointer diff_slope) const {
    check_overlaps(require, on, {src.address, slope.address, diff_dst.address, diff_src.address, diff_slope.address});
    const detail::scratch workspace(require, on, workspace_bytes());
    auto* const parts = workspace.as<std::byte>();
    const auto to_parts = to_parts_.bind({src, diff_dst}, parts),
               to_diff_src = to_diff_src_.bind({src, slope, diff_dst}, diff_src);
    const auto to_diff_slope = to_diff_slope_.bind(parts, diff_slope);
    const context following = parts == nullptr ? on : detail::chained(on);
    to_parts_.launch(on, to_parts);
    to_diff_src_.launch(following, to_diff_src);
    to_diff_slope_.launch(following, to_diff_slope, parts + parts_bytes());
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override {
    return parts_bytes() + to_diff_slope_.workspace_bytes();
  }

  [[nodiscard]] std::vector<launch_report> launches() const override {
    std::vector<launch_report> reports = to_parts_.launches();
    detail::append(reports, to_diff_src_.launches());
    detail::append(reports, to_diff_slope_.launches());
    return reports;
  }

 private:
  static tensor_layout checked_like(const tensor_layout& slope, const prelu_attributes& given, const tensor_layout& src,
                                    const tensor_layout& diff_slope) {
    require.output("diff_slope", diff_slope, slope.shape());
    return slope_beside(require, given, src, diff_slope);
  }

  [[nodiscard]] std::size_t parts_bytes() const noexcept {
    return detail::round_up(static_cast<std::int64_t>(parts_.layout.size_bytes()), 16);
  }

  named_layout parts_;
  pointwise_state to_parts_, to_diff_src_;
  reduction_state to_diff_slope_;
};

}  // namespace

bias_add_plan::bias_add_plan(const bias_add_attributes& attributes, const tensor_layout& src, const tensor_layout& bias,
                             const tensor_layout& dst)
    : plan(plan_bias_add(attributes, src, bias, dst)) {}

void bias_add_plan::run(const context& on, input_pointer src, input_pointer bias, output_pointer dst) const {
  state<pointwise_state>().run(on, {src, bias}, dst);
}

bias_add_backward_plan::bias_add_backward_plan(const bias_add_attributes& attributes, const tensor_layout& diff_dst,
                                               const tensor_layout& diff_bias)
    : plan(plan_bias_add_backward(attributes, diff_dst, diff_bias)) {}

void bias_add_backward_plan::run(const context& on, input_pointer diff_dst, output_pointer diff_bias) const {
  state<reduction_state>().run(on, diff_dst, diff_bias);
}

prelu_plan::prelu_plan(const prelu_attributes& attributes, const tensor_layout& src, const tensor_layout& slope,
                       const tensor_layout& dst)
    : plan(plan_prelu(attributes, src, slope, dst)) {}

void prelu_plan::run(const context& on, input_pointer src, input_pointer slope, output_pointer dst) const {
  state<pointwise_state>().run(on, {src, slope}, dst);
}

prelu_backward_plan::prelu_backward_plan(const prelu_attributes& attributes, const tensor_layout& src,
                                         const tensor_layout& slope, const tensor_layout& diff_dst,
                                         const tensor_layout& diff_src, const tensor_layout& diff_slope)
    : plan(std::make_shared<prelu_backward_state>(attributes, src, slope, diff_dst, diff_src, diff_slope)) {}

void prelu_backward_plan::run(const context& on, input_pointer src, input_pointer slope, input_pointer diff_dst,
                              output_pointer diff_src, output_pointer diff_slope) const {
  state<prelu_backward_state>().run(on, src, slope, diff_dst, diff_src, diff_slope);
}

void bias_add(const context& on, const bias_add_attributes& attributes, const const_tensor_view& src,
              const const_tensor_view& bias, const tensor_view& dst) {
  detail::plan_and_run<bias_add_plan>(on, attributes, src, bias, dst);
}

void bias_add_backward(const context& on, const bias_add_attributes& attributes, const const_tensor_view& diff_dst,
                       const tensor_view& diff_bias) {
  detail::plan_and_run<bias_add_backward_plan>(on, attributes, diff_dst, diff_bias);
}

void prelu(const context& on, const prelu_attributes& attributes, const const_tensor_view& src,
           const const_tensor_view& slope, const tensor_view& dst) {
  detail::plan_and_run<prelu_plan>(on, attributes, src, slope, dst);
}

void prelu_backward(const context& on, const prelu_attributes& attributes, const const_tensor_view& src,
                    const const_tensor_view& slope, const const_tensor_view& diff_dst, const tensor_view& diff_src,
                    const tensor_view& diff_slope) {
  detail::plan_and_run<prelu_backward_plan>(on, attributes, src, slope, diff_dst, diff_src, diff_slope);
}

}  // namespace gantry::dnn
