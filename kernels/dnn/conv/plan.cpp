
#include "kernels/dnn/conv/checks.hpp"
#include "kernels/dnn/conv/steps.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

class planned_convolution {
 public:
  planned_convolution(planner& plan, const convolution& shape) : require_(plan), shape_(shape) {
    const bool has_weights = shape.input.channels > 0 && shape.output.channels > 0;
    if (shape.task == convolution_task::correlate ? !has_weights : shape.output.is_empty()) return;
    ways_.general = general_steps(plan, shape);
    ways_.tuned = tuned_steps(plan, shape, [&](const auto& configs) { return chosen_of(plan, configs); });
    if (ways_.tuned && ways_.tuned->workspace_bytes() > plan.options.workspace_limit) {
      ways_.tuned.reset();
      plan.notes = {};
    }
    plan.notes.copies_operands |= ways_.tuned && ways_.tuned->copies_operands;
  }

  /// The operands have the roles of the task's input, weights and output, whichever of them it writes.
  void run(const context& on, const dnn::convolution_op::addresses& at) const {
    convolution bound = shape_;
    bound.input.data = at.src;
    bound.weights.data = at.weights;
    bound.output.data = at.dst;
    bound.bias.data = at.bias;
    bound.input_scale.data = at.src_scales;
    bound.input_zero_point.data = at.src_zps;
    bound.weight_scales.data = at.weight_scales;
    bound.weight_zero_points.data = at.weight_zps;
    const run_workspace workspace(require_, on, workspace_bytes());
    ways_.pick(are_pack_aligned(at.src, at.weights, at.dst)).run(on, {bound, workspace.as<std::byte>()});
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return ways_.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return ways_.launches(); }

 private:
  checks require_;
  convolution shape_;
  kernel_choice<convolution_steps> ways_;
};

}  // namespace

template <>
auto builder<dnn::convolution_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  return planned_convolution(plan, checked_forward(given, of));
}

template <>
auto builder<dnn::convolution_backward_data_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return {planned_convolution(plan, checked_backward_data(given, of.diff_dst, of.weights, of.diff_src)),
          [](const auto& planned, const context& on, const addresses& at) {
            planned.run(on, {at.diff_dst, at.weights, at.diff_src});
          }};
}

template <>
auto builder<dnn::convolution_backward_weights_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  // ConvTranspose's windows lie on dst, so its two images trade places.
  return {planned_convolution(plan, checked_backward_weights(given, of.src, of.diff_dst, of.diff_weights)),
          [swaps = given.transposed](const auto& planned, const context& on, const addresses& at) {
            planned.run(on, {swaps ? at.diff_dst : at.src, at.diff_weights, swaps ? at.src : at.diff_dst});
          }};
}

}  // namespace gantry::detail
