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
  problem.angles.apply<Access>(problem.src, problem.dst, own, own.at, problem.angles.row_of(own), /*rotates=*/true);
}

template <>
auto builder<dnn::rotary_embedding_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  rotary_problem problem{.src = as_heads(plan, "src", of.src)};
  plan.output("dst", of.dst, of.src.shape());
  problem.dst = as_heads(plan, "dst", of.dst);
  problem.angles = rotation(plan, given, of.src.shape());
  plan.allow_in_place({"src", "dst"});
  const auto kernels = problem.angles.plan_walks<rotary_problem>(
      plan, problem.dst, {problem.src, problem.dst},
      []<class Access>(std::type_identity<Access>) { return rotate_pairs<Access>; });
  return {kernels, [problem](const auto& choice, const context& on, const addresses& at) {
            rotary_problem bound = problem;
            bound.src.data = at.src;
            bound.dst.data = at.dst;
            bound.angles.bind(at);
            choice.pick(are_pack_aligned(at.src, at.dst)).run(on, bound);
          }};
}

}  // namespace gantry::detail
