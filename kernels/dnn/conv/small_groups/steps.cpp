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
  note_matrix_cores(plan, shape);
  const placed_convolution part = with_packed_input(plan, shape, steps);
  const bool copies_input = part.input_at.in == place::memory::workspace;
  const arch_traits arch = plan.arch();
  if (shape.task == convolution_task::correlate) {
    add_packed_correlation(plan, shape, part, steps, std::bind_front(plan_small_group_correlation, arch, copies_input));
  } else {
    add_packed_phases(plan, shape, part, steps, std::bind_front(plan_small_groups, arch));
  }
  return steps;
}

}  // namespace gantry::detail
