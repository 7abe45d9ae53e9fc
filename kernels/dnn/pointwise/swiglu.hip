#include <gantry/dnn/swiglu.hpp>

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

/// The operands go in reverse, so that the walk follows an output.
template <int Operands>
struct swiglu_problem {
  std::array<void*, Operands> data;
  std::array<element_type, Operands> types;
  run_walk<Operands> walk;
};

constexpr int gating_threads = 256;

/// With three operands this is the forward, and with five the backward.
template <int Operands>
__global__ void __launch_bounds__(gating_threads) gate_runs(const GANTRY_GRID_CONSTANT swiglu_problem<Operands> given) {
  const swiglu_problem<Operands>& problem = in_place(&given);
  const auto own =
      problem.walk.at(index_along_yz() * gating_threads + threadIdx.x, problem.walk.count(), problem.data[0]);
  const auto place_of = [&](int operand) {
    const int i = Operands - 1 - operand;
    return run_place(problem.data[i], problem.types[i], own.starts[i], problem.walk.stride(i), own.present);
  };
  constexpr int inputs = Operands / 2 + 1;
  wait_and_allow_next_launch();

  const auto loaded = run_of<loaded_run, inputs>([&](int i) { return place_of(i).load(); });
  const auto x =
      run_of<run_values, inputs>([&](int i) { return values_of(problem.types[Operands - 1 - i], loaded[i]); });
  // An infinite gate is made finite where it meets a factor of 0. The sigmoid carries any NaN.
  constexpr float largest = std::numeric_limits<float>::max();
  const run_values sigmoid = run_of<float, run_size>([&](int e) { return fast_reciprocal(1 + fast_exp(-x[0][e])); });
  const auto swish = [&](int e) { return fmaxf(x[0][e], -largest) * sigmoid[e]; };
  if constexpr (Operands == 3) {
    place_of(2).store(run_of<float, run_size>([&](int e) { return swish(e) * x[1][e]; }));
  } else {
    const auto slope = [&](int e) { return fmaf(fminf(swish(e), largest), 1 - sigmoid[e], sigmoid[e]); };
    place_of(3).store(run_of<float, run_size>([&](int e) { return slope(e) * x[1][e] * x[2][e]; }));
    place_of(4).store(run_of<float, run_size>([&](int e) { return swish(e) * x[2][e]; }));
  }
}

namespace {

template <class Addresses>
implementation<Addresses> plan_gate(planner& plan) {
  constexpr int operands = Addresses::names.size();
  const dimensions& shape = plan.operands[0].layout->shape();
  swiglu_problem<operands> problem{};
  std::array<walked_tensor, operands> tensors;
  for (int i = operands - 1; const auto& [field, layout, is_output] : plan.operands) {
    plan.working_type(field, *layout);
    is_output ? plan.output(field, *layout, shape) : plan.shape(field, *layout, shape);
    plan.allow_in_place({field});
    problem.types.at(i) = layout->type();
    tensors.at(i--) = *layout;
  }
  if (plan.operands[0].layout->element_count() == 0) return no_launches();
  problem.walk = {shape, tensors, problem.types[0]};
  return {planned_launch(blocks_along_yz(divide_up(problem.walk.count(), gating_threads), block(gating_threads)),
                         gate_runs<operands>),
          [problem](const auto& launch, const context& on, const Addresses& at) {
            swiglu_problem<operands> bound = problem;
            std::ranges::reverse_copy(map_fields<std::array<void*, operands>>(at, std::identity()), bound.data.begin());
            launch(on, bound);
          }};
}

}  // namespace

template <>
auto builder<dnn::swiglu_op>::build(planner& plan, const attributes& /*given*/, const layouts& /*of*/)
    -> implementation {
  return plan_gate<addresses>(plan);
}

template <>
auto builder<dnn::swiglu_backward_op>::build(planner& plan, const attributes& /*given*/, const layouts& /*of*/)
    -> implementation {
  return plan_gate<addresses>(plan);
}

}  // namespace gantry::detail
