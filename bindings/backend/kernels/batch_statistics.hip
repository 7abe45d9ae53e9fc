#include "bindings/backend/kernels/operations.hpp"

#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/reduce/reduction.hpp"
#include "kernels/planning/tensor_checks.hpp"

namespace gantry::detail {

constexpr int statistics_threads = 128;

struct statistics_problem {
  /// These are in the order of the operand struct.
  enum operand { sum, square_sum, scale, bias, running_mean, running_variance, mean, variance, new_scale, new_bias };
  struct numbers {
    void* data;
    data_type type;
    std::int64_t stride;
  };

  backend::statistics_attributes attributes;
  std::int64_t channels;
  numbers of[new_bias + 1];
};

/// This computes in f64, so that the difference of squares loses no more digits than the sums already have.
__global__ void __launch_bounds__(statistics_threads)
    finalize_statistics(const GANTRY_GRID_CONSTANT statistics_problem given) {
  const statistics_problem& problem = in_place(&given);
  using enum statistics_problem::operand;
  const std::int64_t channel = index_along_yz() * statistics_threads + threadIdx.x;
  if (channel >= problem.channels) return;
  const auto load = [&](int operand, double otherwise = 0) -> double {
    const auto& [data, type, stride] = problem.of[operand];
    if (data == nullptr) return otherwise;
    return type == data_type::f64 ? static_cast<const double*>(data)[channel * stride]
                                  : scalar_access{type}.load_element(data, channel * stride);
  };
  const auto store = [&](int operand, double value) {
    const auto& [data, type, stride] = problem.of[operand];
    if (data != nullptr) scalar_access{type}.store_element(data, channel * stride, static_cast<float>(value));
  };
  wait_and_allow_next_launch();

  double centre = load(running_mean), spread = load(running_variance);
  if (problem.of[sum].data != nullptr) {
    const double count = static_cast<double>(problem.attributes.count), share = problem.attributes.momentum;
    const double correction = problem.attributes.unbiased_running_variance && count > 1 ? count / (count - 1) : 1;
    const double old_centre = centre, old_spread = spread;
    centre = load(sum) / count;
    spread = load(square_sum) / count - centre * centre;
    if (spread < 0) spread = 0;
    store(mean, centre);
    store(variance, spread);
    store(running_mean, (1 - share) * old_centre + share * centre);
    store(running_variance, (1 - share) * old_spread + share * spread * correction);
  }
  const double factor = load(scale, 1) / sqrt(spread + problem.attributes.epsilon);
  store(new_scale, factor);
  store(new_bias, load(bias) - centre * factor);
}

template <>
auto builder<backend::statistics_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  if (given.count < 1) plan.refuse("COUNT = ", given.count, " must be at least 1");
  plan.epsilon(given.epsilon);
  if (!std::isfinite(given.momentum)) plan.refuse("MOMENTUM = ", given.momentum, " is not finite");
  plan.skip_overlap_check();  // The backend checks, and knows that inference only reads the running statistics.

  statistics_problem problem{given, of.equivalent_bias ? of.equivalent_bias->element_count() : 0};
  for (std::size_t i = 0; i < plan.operands.size(); ++i) {
    const auto& [field, layout, is_output] = plan.operands[i];
    if (layout == nullptr) continue;
    if (i > statistics_problem::square_sum || layout->type() != data_type::f64) plan.working_type(field, *layout);
    plan.output(field, *layout, {problem.channels});
    problem.of[i] = {nullptr, layout->type(), layout->strides()[0]};
  }
  if (problem.channels == 0) return no_launches();
  const std::int64_t blocks = divide_up(problem.channels, statistics_threads);
  return {planned_launch(blocks_along_yz(blocks, block(statistics_threads)), finalize_statistics),
          [problem](const auto& launch, const context& on, const addresses& at) {
            statistics_problem bound = problem;
            for (int i = 0; void* data : map_fields<std::array<void*, std::size(bound.of)>>(at, std::identity()))
              bound.of[i++].data = data;
            launch(on, bound);
          }};
}

template <>
auto builder<backend::channel_sum_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return planned_reduction(plan, given.squares ? dnn::reduce_function::l2 : dnn::reduce_function::sum, {"X", of.src},
                           {given.squares ? "SQUARE_SUM" : "SUM", of.dst},
                           {.gives_moments = true, .adds_to_dst = given.accumulates});
}

}  // namespace gantry::detail
