#include "kernels/dnn/conv/shared_steps.hpp"
#include "kernels/dnn/conv/small_groups/kernels.hpp"

namespace gantry::detail {
namespace {

void note_matrix_cores(planner& plan, const convolution& shape) {
  plan.notes.uses_tensor_cores = true;
  plan.notes.rounds_inputs = shape.input.type == data_type::f32;
}

}  // namespace

convolution_steps few_input_steps(planner& plan, const convolution& shape) {
  convolution_steps steps;
  note_matrix_cores(plan, shape);
  steps.add({shape}, plan_few_inputs(plan.arch(), shape));
  return steps;
}

convolution_steps small_group_steps(planner& plan, const convolution& shape) {
  convolution_steps steps;
  placed_convolution part{shape};
  note_matrix_cores(plan, shape);
  const bool copies_input = !shape.input.is_vectorizable(shape.input.type);
  if (copies_input) {
    note_copied_image(plan);
    const element_type type = shape.input.type;
    steps.replace_by_copy(part.input, part.input_at, 1, type, round_up(shape.input.channels, type.per_pack()));
    part.input.channels = shape.input.channels;
  }
  const arch_traits arch = plan.arch();
  if (shape.task == convolution_task::correlate) {
    add_packed_correlation(plan, shape, part, steps, std::bind_front(plan_small_group_correlation, arch, copies_input));
  } else {
    add_packed_phases(plan, shape, part, steps, std::bind_front(plan_small_groups, arch));
  }
  return steps;
}

}  // namespace gantry::detail
