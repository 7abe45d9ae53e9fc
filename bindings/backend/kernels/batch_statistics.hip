#include "bindings/backend/kernels/batch_statistics.hpp"

#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/reduce/reduction.hpp"
#include "kernels/planning/tensor_checks.hpp"

namespace gantry::detail {
namespace backend {

constexpr int statistics_threads = 128;

/// This computes in f64, so that the difference of squares loses no more digits than the sums already have.
__global__ void __launch_bounds__(statistics_threads)
    finalize_statistics(const GANTRY_GRID_CONSTANT batch_statistics_problem given) {
  const batch_statistics_problem& problem = in_place(&given);
  using enum batch_statistics_problem::operand;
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
  store(equivalent_scale, factor);
  store(equivalent_bias, load(bias) - centre * factor);
}

batch_statistics_plan::batch_statistics_plan(const batch_statistics_attributes& attributes,
                                             const each_operand<std::optional<tensor_layout>>& layouts) {
  constexpr tensor_checks require{"finalize statistics"};
  constexpr each_operand<const char*> fields{
      "SUM",      "SQUARE_SUM",       "SCALE",          "BIAS", "RUNNING_MEAN", "RUNNING_VARIANCE", "MEAN",
      "VARIANCE", "EQUIVALENT_SCALE", "EQUIVALENT_BIAS"};
  if (attributes.count < 1) require.refuse("COUNT = ", attributes.count, " must be at least 1");
  require.epsilon(attributes.epsilon);
  if (!std::isfinite(attributes.momentum)) require.refuse("MOMENTUM = ", attributes.momentum, " is not finite");
  problem_.attributes = attributes;
  if (const auto& last = layouts.back()) problem_.channels = last->element_count();
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    const std::optional<tensor_layout>& layout = layouts.at(i);
    if (!layout) continue;
    if (i > batch_statistics_problem::square_sum || layout->type() != data_type::f64)
      require.working_type(fields.at(i), *layout);
    require.output(fields.at(i), *layout, {problem_.channels});
    problem_.of[i] = {nullptr, layout->type(), layout->strides()[0]};
  }
  if (problem_.channels > 0)
    launch_.emplace(
        clusters_along_yz(divide_up(problem_.channels, statistics_threads), 1).with(block(statistics_threads)),
        finalize_statistics);
}

void batch_statistics_plan::run(const context& on, const each_operand<void*>& pointers) const {
  batch_statistics_problem bound = problem_;
  for (std::size_t i = 0; i < pointers.size(); ++i) bound.of[i].data = pointers.at(i);
  launch(on, bound);
}

}  // namespace backend

template <>
auto builder<backend::channel_sum_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return {planned_reduction(plan, given.squares ? dnn::reduce_function::l2 : dnn::reduce_function::sum, {"X", of.src},
                            {given.squares ? "SQUARE_SUM" : "SUM", of.dst},
                            {.gives_moments = true, .adds_to_dst = given.accumulates}),
          [](const auto& planned, const context& on, const addresses& at) { planned.run(on, at.src, at.dst); }};
}

}  // namespace gantry::detail
