// The plan that pooling and interpolation share: one launch, whose threads walk the output.
#pragma once

#include "kernels/core/access.hpp"
#include "kernels/core/arithmetic.hpp"
#include "kernels/dnn/image.hpp"

namespace gantry::detail {

template <class Rule>
struct image_problem {
  image_walk walk;
  image output, input;
  image forward_src;  ///< For MaxPool's backward.
  Rule rule;
};

template <class Rule>
class image_plan final : public plan_state {
 public:
  using problem = image_problem<Rule>;
  using kernel = void (*)(problem);

  /// `tuned` is for packed channels, and may be null.
  image_plan(tensor_checks require, bool is_backward, const problem& shape, kernel general, kernel tuned,
             int rows_per_thread = 1)
      : require_(require), is_backward_(is_backward), shape_(shape) {
    if (shape.output.is_empty()) return;
    operands_ = {shape.input.memory(is_backward ? "diff_dst" : "src"), shape.forward_src.memory("src"),
                 shape.output.memory(is_backward ? "diff_src" : "dst").written()};
    image walked = shape.output;
    walked.extents[1] = static_cast<int>(divide_up(walked.extents[1], rows_per_thread));
    const auto planned = [&](kernel code, int width) {
      const image_walk walk(require, walked, width);
      return walking_launch<problem>{{walk.options(), code}, walk};
    };
    kernels_.general = planned(general, 1);
    const element_type type = shape.output.type;
    if (tuned != nullptr && shape.output.is_packed(type) && shape.input.is_packed(type))
      kernels_.tuned = planned(tuned, type.per_pack());
  }

  void run(const context& on, input_pointer input, output_pointer output, input_pointer forward_src = {}) const {
    if (!kernels_.has_work()) return;
    problem bound = shape_;
    bound.forward_src.bind(require_, "src", forward_src);
    bound.input.bind(require_, is_backward_ ? "diff_dst" : "src", input);
    bound.output.bind(require_, is_backward_ ? "diff_src" : "dst", as_input(output));
    const std::initializer_list<const void*> addresses{bound.input.data, bound.forward_src.data, bound.output.data};
    check_overlaps(require_, on, addresses);
    kernels_.pick(are_pack_aligned(input.address, output.address)).run(on, bound);
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return kernels_.launches(); }

 private:
  tensor_checks require_;
  bool is_backward_;
  problem shape_;
  kernel_choice<walking_launch<problem>> kernels_;
};

}  // namespace gantry::detail
