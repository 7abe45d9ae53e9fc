// The plan that pooling and interpolation share: one launch, whose threads walk the output.
#pragma once

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/core/access.hpp"
#include "kernels/dnn/image/image.hpp"

namespace gantry::detail {

template <class Rule>
struct image_problem {
  image_walk walk;
  image output, input;
  image forward_src;  ///< Only MaxPool's backward reads this.
  Rule rule;
};

template <class Rule>
class image_plan {
 public:
  using problem = image_problem<Rule>;
  using kernel = void (*)(problem);

  /// `tuned` is the kernel for vectorisable channels, and may be null.
  image_plan(const tensor_checks& require, const problem& shape, kernel general, kernel tuned, int rows_per_thread = 1)
      : shape_(shape) {
    if (shape.output.is_empty()) return;

    image walked = shape.output;
    walked.extents[1] = static_cast<int>(divide_up(walked.extents[1], rows_per_thread));
    const auto planned = [&](kernel code, int width) {
      const image_walk walk(require, walked, width);
      return walking_launch<problem>{{walk.options(), code}, walk};
    };
    kernels_.general = planned(general, 1);
    const element_type type = shape.output.type;
    if (tuned != nullptr && shape.output.is_vectorizable(type) && shape.input.is_vectorizable(type))
      kernels_.tuned = planned(tuned, type.per_pack());
  }

  void run(const context& on, void* input, void* output, void* forward_src = nullptr) const {
    problem bound = shape_;
    bound.input.data = input;
    bound.output.data = output;
    bound.forward_src.data = forward_src;
    kernels_.pick(are_pack_aligned(input, output)).run(on, bound);
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return kernels_.launches(); }

 private:
  problem shape_;
  kernel_choice<walking_launch<problem>> kernels_;
};

}  // namespace gantry::detail
