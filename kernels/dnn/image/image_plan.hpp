// The plan that pooling and interpolation share: a launch whose threads walk the output.
#pragma once

#include "kernels/dnn/image/channel_access.hpp"

namespace gantry::detail {

template <class Rule>
struct image_problem {
  image_walk walk;
  image output, input;
  Rule rule;
};

template <class Rule>
class image_plan {
 public:
  using problem = image_problem<Rule>;

  /// `kernel_for` takes the type_identity of a way to reach the channels, and `Any` is the one for any image.
  template <class KernelFor, class Any = interleaved_channels<>>
    requires std::is_class_v<KernelFor>
  image_plan(planner& plan, const problem& shape, KernelFor kernel_for, int rows_per_thread = 1,
             std::type_identity<Any> any = {})
      : shape_(with_batches_as_channels(shape)) {
    if (shape.output.is_empty()) return;
    image walked = shape_.output;
    walked.extents[1] = static_cast<int>(divide_up(walked.extents[1], rows_per_thread));
    const auto planned = [&]<class Channels>(std::type_identity<Channels> channels) {
      const image_walk walk(plan, walked, Channels::width, Channels::is_interleaved);
      return walking_launch<problem>{{walk.options(), kernel_for(channels)}, walk};
    };
    kernels_.general = planned(any);

    const element_type type = shape.output.type;
    if (shape_.output.is_vectorizable(type) && shape_.input.is_vectorizable(type)) {
      kernels_.tuned = with_packed_channels(type, planned);
    } else {
      note_single_elements(plan);
    }
  }

  /// This is for a kernel that exists only for interleaved channels.
  image_plan(const planner& plan, const problem& shape, void (*kernel)(problem)) : shape_(shape) {
    if (shape.output.is_empty()) return;
    const image_walk walk(plan, shape.output, run_size, true);
    kernels_.general = {{walk.options(), kernel}, walk};
  }

  void run(const context& on, void* input, void* output) const {
    problem bound = shape_;
    bound.input.data = input;
    bound.output.data = output;
    if (kernels_.has_work()) kernels_.pick(are_pack_aligned(input, output)).run(on, bound);
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return kernels_.launches(); }

 private:
  /// With the channels first, the planes of all batches may be evenly spaced. Every thread then has a full set of
  /// channels, however few an image has.
  static problem with_batches_as_channels(problem shape) {
    const auto is_even = [](const image& of) {
      return !of.are_channels_fastest() && (of.channels == 1 || of.batch_stride == of.channels * of.channel_stride);
    };
    if (!is_even(shape.input) || !is_even(shape.output) || shape.output.batches * shape.output.channels > 1 << 30)
      return shape;
    for (image* each : {&shape.input, &shape.output}) {
      if (each->channels == 1) each->channel_stride = each->batch_stride;
      each->channels *= std::exchange(each->batches, 1);
    }
    return shape;
  }

  problem shape_;
  kernel_choice<walking_launch<problem>> kernels_;
};

}  // namespace gantry::detail
