#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/rotary/rotation.hpp"

namespace gantry::detail {

struct rotary_problem {
  image_walk walk;
  image src, dst;
  rotation angles;
};

template <class Access>
__global__ void __launch_bounds__(256) rotate_pairs(const GANTRY_GRID_CONSTANT rotary_problem given) {
  const rotary_problem& problem = in_place(&given);
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  wait_and_allow_next_launch();
  problem.angles.apply<Access>(problem.src, problem.dst, own, own.batch, own.at, problem.angles.row_of(own),
                               /*rotates=*/true);
}

namespace {

/// The operands are src and dst, or their gradients, and then the angles.
template <class Addresses>
implementation<Addresses> plan_rotation(planner& plan, const dnn::rotary_embedding_attributes& given, float direction) {
  const planned_operand &src = plan.operands[0], &dst = plan.operands[1];
  rotary_problem problem{.src = as_heads(plan, src.name, *src.layout)};
  plan.output(dst.name, *dst.layout, src.layout->shape());
  problem.dst = as_heads(plan, dst.name, *dst.layout);
  problem.angles = rotation(plan, given, src.layout->shape());
  problem.angles.direction = direction;
  plan.allow_in_place({src.name, dst.name});
  const auto kernels = problem.angles.plan_walks<rotary_problem>(
      plan, problem.dst, {problem.src, problem.dst},
      []<class Access>(std::type_identity<Access>) { return rotate_pairs<Access>; });
  return {kernels, [problem](const auto& choice, const context& on, const Addresses& at) {
            rotary_problem bound = problem;
            bound.src.data = std::get<0>(fields_of(at));
            bound.dst.data = std::get<1>(fields_of(at));
            bound.angles.bind(at);
            choice.pick(are_pack_aligned(bound.src.data, bound.dst.data)).run(on, bound);
          }};
}

}  // namespace

template <>
auto builder<dnn::rotary_embedding_op>::build(planner& plan, const attributes& given, const layouts& /*of*/)
    -> implementation {
  return plan_rotation<addresses>(plan, given, 1);
}

template <>
auto builder<dnn::rotary_embedding_backward_op>::build(planner& plan, const attributes& given, const layouts& /*of*/)
    -> implementation {
  return plan_rotation<addresses>(plan, given, -1);
}

}  // namespace gantry::detail
