#include "bindings/backend/kernels/signal.hpp"

#include "kernels/core/checks.hpp"
#include "kernels/core/dependent_launch.hpp"

namespace gantry::detail::backend {

__global__ void set_flag(signal_problem problem) {
  wait_and_allow_next_launch();
  __threadfence_system();
  atomicExch(problem.flag, problem.value);
}

/// It does not let the next kernel start early: those blocks could take the room that the flag's setter needs.
__global__ void wait_for_flag(signal_problem problem) {
  wait_for_previous_launch();
  while (atomicOr(problem.flag, 0) != problem.value) {
  }
  __threadfence_system();
}

signal_plan::signal_plan(const signal_attributes& attributes, const tensor_layout& flag) {
  if (flag.type() != data_type::s32 || flag.element_count() != 1)
    checks{"signal"}.refuse("the flag is ", name_of(flag.type()), " of shape ", flag.shape(), ", and must be one s32");
  problem_.value = attributes.value;
  launch_.emplace(config(grid(1), block(1)), attributes.waits ? wait_for_flag : set_flag);
}

}  // namespace gantry::detail::backend
