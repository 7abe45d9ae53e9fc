
#include <gantry/core/cast.hpp>

#include "kernels/dnn/conv/checks.hpp"
#include "kernels/dnn/conv/taps.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

class planned_convolution {
 public:
  planned_convolution(planner& plan, const convolution& given) : require_(plan), shape_(without_idle_taps(given)) {
    const convolution& shape = shape_;
    const bool has_weights = shape.input.channels > 0 && shape.output.channels > 0;
    if (shape.task == convolution_task::correlate ? !has_weights : shape.output.is_empty()) return;
    // The gradient of an idle tap is a sum of nothing.
    if (shape.task == convolution_task::correlate && shape.taps() < given.taps())
      clearing_.emplace().add_sum_of_parts(plan, {{place::memory::weights}, 0, 0, given.weights}, {given});
    steps_ = tuned_steps(plan, shape);
    if (steps_ && steps_->workspace_bytes() > plan.options.workspace_limit) {
      plan.notes = {};
      plan.rule_out("each result has a thread of its own; raise workspace_limit to ", steps_->workspace_bytes(),
                    " bytes");
      steps_.reset();
    }
    if (!steps_) steps_ = general_steps(plan, shape);
    plan.notes.copies_operands |= steps_->copies_operands;

    // Copies of misaligned operands must keep to the limit too.
    std::size_t bytes = steps_->workspace_bytes();
    for (const tensor_layout& layout : layouts()) bytes += layout.size_bytes() + 32;
    if (bytes > plan.options.workspace_limit) for_misaligned_ = general_steps(plan, shape);
  }

  /// The operands have the roles of the task's input, weights and output, whichever of them it writes.
  void run(const context& on, const dnn::convolution_op::addresses& at) const {
    if (!steps_) return;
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
    if (clearing_) clearing_->run(on, {bound, nullptr});
    bound.weights.data = run_memory{bound, nullptr}[shape_.weights_at];
    const std::array pointers = pointers_of(bound);
    if (std::ranges::none_of(std::array{0, 1, 2}, [&](int i) { return is_misaligned(i, *pointers.at(i)); }))
      return steps_->run(on, {bound, workspace.as<std::byte>()});
    for_misaligned_ ? for_misaligned_->run(on, {bound, workspace.as<std::byte>()})
                    : run_through_copies(*steps_, on, bound, workspace.as<std::byte>());
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    return std::max(steps_ ? steps_->workspace_bytes() : 0, for_misaligned_ ? for_misaligned_->workspace_bytes() : 0);
  }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(clearing_, steps_); }

 private:
  static std::array<void**, 3> pointers_of(convolution& of) {
    return {&of.input.data, &of.weights.data, &of.output.data};
  }

  [[nodiscard]] bool is_misaligned(int operand, const void* data) const {
    return steps_ && steps_->needs_alignment.at(operand) && !are_pack_aligned(data);
  }

  /// Each misaligned operand goes through an aligned copy, with the same strides, in borrowed memory.
  void run_through_copies(const convolution_steps& steps, const context& on, convolution bound,
                          std::byte* workspace) const {
    const std::array pointers = pointers_of(bound);
    const int written = shape_.task == convolution_task::correlate ? 1 : 2;
    void* const result = *pointers.at(written);
    const std::array<tensor_layout, 3> of = layouts();
    std::array<std::optional<run_workspace>, 3> copies;
    for (int i = 0; i < 3; ++i) {
      if (!is_misaligned(i, *pointers.at(i))) continue;
      const std::int64_t before = round_up(-of.at(i).lowest_byte(), 16);
      void* const copy =
          copies.at(i).emplace(require_, with_workspace(on, {}), of.at(i).size_bytes() + 16).as<std::byte>() + before;
      void* const given = std::exchange(*pointers.at(i), copy);
      if (i == written) continue;
      // An input may broadcast or overlap itself, so all that it spans is copied.
      const tensor_layout span(of.at(i).type(),
                               {static_cast<std::int64_t>(of.at(i).size_bytes()) * 8 / bits_of(of.at(i).type())});
      const std::ptrdiff_t lowest = of.at(i).lowest_byte();
      cast(on, {}, {static_cast<std::byte*>(given) + lowest, span}, {static_cast<std::byte*>(copy) + lowest, span});
    }
    steps.run(on, {bound, workspace});
    if (result != *pointers.at(written))
      cast(on, {}, {*pointers.at(written), of.at(written)}, {result, of.at(written)});
  }

  [[nodiscard]] std::array<tensor_layout, 3> layouts() const {
    return {layout_of(shape_.input), shape_.weights_layout(), layout_of(shape_.output)};
  }

  checks require_;
  placed_convolution shape_;
  std::optional<convolution_steps> clearing_, steps_, for_misaligned_;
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
