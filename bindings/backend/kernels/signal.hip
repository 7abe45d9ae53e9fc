#include "bindings/backend/kernels/operations.hpp"

#include "kernels/core/dependent_launch.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

struct signal_problem {
  std::int32_t* flag;
  std::int32_t value;
};

__global__ void set_flag(signal_problem problem) {
  wait_and_allow_next_launch();
  __threadfence_system();
  atomicExch(problem.flag, problem.value);
}

/// This is for the graphs that cannot hold a stream's wait. It does not let the next kernel start early, since those
/// blocks could take the room that the flag's setter needs.
__global__ void wait_for_flag(signal_problem problem) {
  wait_for_previous_launch();
  while (atomicOr(problem.flag, 0) != problem.value) {
  }
  __threadfence_system();
}

template <>
auto builder<backend::signal_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  if (of.flag.type() != data_type::s32 || of.flag.element_count() != 1)
    plan.refuse("the flag is ", name_of(of.flag.type()), " of shape ", of.flag.shape(), ", and must be one s32");
  return {planned_launch({grid(1), block(1)}, given.waits ? wait_for_flag : set_flag),
          [given](const auto& launch, const context& on, const addresses& at) {
            auto* const flag = static_cast<std::int32_t*>(at.flag);
            const stream_ref stream = on.stream();
            const bool can_wait_in_stream = capabilities(stream).captures_stream_values || !stream.is_capturing();
            if (given.waits && can_wait_in_stream) return stream.wait_for_value(flag, given.value);
            launch(on, {flag, given.value});
          }};
}

}  // namespace gantry::detail
