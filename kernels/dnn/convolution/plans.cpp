#include <gantry/launch/scopes.hpp>

#include "kernels/core/scratch.hpp"
#include "kernels/dnn/convolution/checks.hpp"
#include "kernels/dnn/convolution/steps.hpp"

namespace gantry::detail {
namespace {

class convolution_state final : public plan_state {
 public:
  /// What the caller calls each tensor.
  struct field_names {
    const char *input, *weights, *output;
  };

  convolution_state(tensor_checks require, const convolution& shape, field_names fields)
      : require_(require), shape_(shape), fields_(fields) {
    if (shape.task == convolution_task::correlate ? has_no_weights() : shape.output.is_empty()) return;
    const bool correlates = shape.task == convolution_task::correlate;
    const auto memory_of = [&](const char* field, const channel_numbers& numbers) {
      if (!numbers.exists()) return operand_memory();
      return operand_memory(field, nullptr, numbers.type, {{shape.output.channels, numbers.stride}});
    };
    operands_ = {shape.input.memory(fields.input),
                 operand_memory(fields.weights, placed_convolution{shape}.weights_layout()).written(correlates),
                 shape.output.memory(fields.output).written(!correlates),
                 memory_of("bias", shape.bias),
                 memory_of("src_scales", shape.input_scale),
                 memory_of("src_zps", shape.input_zero_point),
                 memory_of("weight_scales", shape.weight_scales),
                 memory_of("weight_zps", shape.weight_zero_points)};
    ways_.general = general_steps(require, shape);
    ways_.tuned = tuned_steps(require, shape, chosen_of);
  }

  /// `others` holds the forward's optional operands.
  void run(const context& on, input_pointer input, input_pointer weights, input_pointer output,
           const dnn::convolution_pointers& others = {}) const {
    if (!ways_.has_work()) return;
    convolution bound = shape_;
    bound.input.bind(require_, fields_.input, input);
    bound.output.bind(require_, fields_.output, output);
    if (!has_no_weights())
      bound.weights.data = const_cast<void*>(require_.pointer(fields_.weights, weights, bound.weights.type));
    for (const auto& [field, given, numbers] : {std::tuple{"bias", others.bias, &bound.bias},
                                                {"src_scales", others.src_scales, &bound.input_scale},
                                                {"src_zps", others.src_zps, &bound.input_zero_point},
                                                {"weight_scales", others.weight_scales, &bound.weight_scales},
                                                {"weight_zps", others.weight_zps, &bound.weight_zero_points}}) {
      numbers->data = require_.optional_pointer(field, given, numbers->type);
    }
    check_overlaps(require_, on,
                   {bound.input.data, bound.weights.data, bound.output.data, bound.bias.data, bound.input_scale.data,
                    bound.input_zero_point.data, bound.weight_scales.data, bound.weight_zero_points.data});
    const scratch workspace(require_, on, workspace_bytes());
    ways_.pick(are_pack_aligned(input.address, weights.address, output.address))
        .run(on, {bound, workspace.as<std::byte>()});
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override {
    return ways_.has_work() ? std::max(ways_.pick(false).workspace_bytes(), ways_.pick(true).workspace_bytes()) : 0;
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return ways_.launches(); }

 private:
  [[nodiscard]] bool has_no_weights() const { return shape_.input.channels == 0 || shape_.output.channels == 0; }

  tensor_checks require_;
  convolution shape_;
  field_names fields_;
  kernel_choice<convolution_steps> ways_;
};

/// ConvTranspose's windows lie on dst, so its two images trade places.
class weights_gradient_state final : public plan_state {
 public:
  weights_gradient_state(const convolution& shape, bool is_transposed)
      : is_transposed_(is_transposed),
        correlation_(weights_checks, shape,
                     {is_transposed ? "diff_dst" : "src", "diff_weights", is_transposed ? "src" : "diff_dst"}) {}

  void run(const context& on, input_pointer src, input_pointer diff_dst, input_pointer diff_weights) const {
    correlation_.run(on, is_transposed_ ? diff_dst : src, diff_weights, is_transposed_ ? src : diff_dst);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override { return correlation_.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const override { return correlation_.launches(); }

 private:
  bool is_transposed_;
  convolution_state correlation_;
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::dnn {

using detail::convolution_state;

convolution_plan::convolution_plan(const convolution_attributes& attributes, const convolution_layouts& layouts)
    : plan(std::make_shared<convolution_state>(detail::forward_checks, detail::checked_forward(attributes, layouts),
                                               convolution_state::field_names{"src", "weights", "dst"})) {}

void convolution_plan::run(const context& on, const convolution_pointers& pointers) const {
  state<convolution_state>().run(on, pointers.src, pointers.weights, detail::as_input(pointers.dst), pointers);
}

convolution_backward_data_plan::convolution_backward_data_plan(const convolution_attributes& attributes,
                                                               const tensor_layout& diff_dst,
                                                               const tensor_layout& weights,
                                                               const tensor_layout& diff_src)
    : plan(std::make_shared<convolution_state>(detail::data_checks,
                                               detail::checked_backward_data(attributes, diff_dst, weights, diff_src),
                                               convolution_state::field_names{"diff_dst", "weights", "diff_src"})) {}

void convolution_backward_data_plan::run(const context& on, input_pointer diff_dst, input_pointer weights,
                                         output_pointer diff_src) const {
  state<convolution_state>().run(on, diff_dst, weights, detail::as_input(diff_src));
}

convolution_backward_weights_plan::convolution_backward_weights_plan(const convolution_attributes& attributes,
                                                                     const tensor_layout& src,
                                                                     const tensor_layout& diff_dst,
                                                                     const tensor_layout& diff_weights)
    : plan(std::make_shared<detail::weights_gradient_state>(
          detail::checked_backward_weights(attributes, src, diff_dst, diff_weights), attributes.transposed)) {}

void convolution_backward_weights_plan::run(const context& on, input_pointer src, input_pointer diff_dst,
                                            output_pointer diff_weights) const {
  state<detail::weights_gradient_state>().run(on, src, diff_dst, detail::as_input(diff_weights));
}

void convolution(const context& on, const convolution_attributes& attributes, const convolution_tensors& tensors) {
  const auto& [src, weights, dst, bias, src_scales, src_zps, weight_scales, weight_zps] = tensors;
  detail::plan_and_run_members<convolution_plan>(on, attributes, src, weights, dst, bias, src_scales, src_zps,
                                                 weight_scales, weight_zps);
}

void convolution_backward_data(const context& on, const convolution_attributes& attributes,
                               const const_tensor_view& diff_dst, const const_tensor_view& weights,
                               const tensor_view& diff_src) {
  detail::plan_and_run<convolution_backward_data_plan>(on, attributes, diff_dst, weights, diff_src);
}

void convolution_backward_weights(const context& on, const convolution_attributes& attributes,
                                  const const_tensor_view& src, const const_tensor_view& diff_dst,
                                  const tensor_view& diff_weights) {
  detail::plan_and_run<convolution_backward_weights_plan>(on, attributes, src, diff_dst, diff_weights);
}

}  // namespace gantry::dnn
