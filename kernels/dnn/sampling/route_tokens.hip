#include <gantry/dnn/experts.hpp>

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/strided_matrix.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/sampling/ranking.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

struct routing_problem {
  std::int64_t tokens;
  int count;
  dnn::route_tokens_attributes given;
  strided_matrix logits, weights, experts;
};

/// A warp takes a token. Each round finds the largest logit that lies below the one before.
__global__ void __launch_bounds__(256) choose_experts(const GANTRY_GRID_CONSTANT routing_problem given) {
  const routing_problem& problem = in_place(&given);
  const std::int64_t token = team_index();
  if (token >= problem.tokens) return;
  const int lane = static_cast<int>(threadIdx.x);
  const auto largest_below = [&](ranked_index limit) {
    ranked_index own{};
    for (int expert = lane; expert < problem.count; expert += warp_size()) {
      const ranked_index each = ranked_index::of(problem.logits.load(token, expert), expert);
      if (each.bits <= limit.bits) own = ranked_index::larger(own, each);
    }
    return warp_reduce(own, [](ranked_index a, ranked_index b) { return ranked_index::larger(a, b); }, warp_size());
  };
  wait_and_allow_next_launch();

  // A score that will be divided by a sum is taken relative to the best one, so that the sum cannot underflow.
  ranked_index chosen = largest_below({~std::uint64_t{0}});
  const bool is_softmax = !problem.given.uses_sigmoid;
  const auto logarithm_of = [&](float x) { return is_softmax ? x : fminf(x, 0) - log1pf(expf(-fabsf(x))); };
  const float origin = is_softmax || problem.given.renormalize ? logarithm_of(chosen.value()) : 0;
  const auto score_of = [&](float x) { return expf(logarithm_of(x) - origin); };

  float total = 0;
  for (int round = 0; round < problem.given.top_k; ++round) {
    if (round > 0) chosen = largest_below({chosen.bits - 1});
    if (round % warp_size() == lane) problem.experts.at(token, round) = chosen.index();
    total += score_of(chosen.value());
  }
  if (!problem.given.renormalize) {
    float own = 0;
    for (int expert = lane; is_softmax && expert < problem.count; expert += warp_size())
      own += score_of(problem.logits.load(token, expert));
    total = is_softmax ? warp_sum(own) : 1;
  }
  for (int round = lane; round < problem.given.top_k; round += warp_size())
    problem.weights.store(token, round, score_of(problem.logits.load(token, problem.experts.at(token, round))) / total);
}

template <>
auto builder<dnn::route_tokens_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  const auto [tokens, count] = plan.logits("logits", of.logits);
  if (given.top_k < 1 || given.top_k > count)
    plan.refuse("top_k = ", given.top_k, " must be from 1 to the ", count, " experts");
  plan.working_type("weights", of.weights);
  plan.output("weights", of.weights, {tokens, given.top_k});
  plan.output("experts", of.experts, {tokens, given.top_k});
  const routing_problem problem{tokens,     static_cast<int>(count),
                                given,      of.logits,
                                of.weights, plan.indices("experts", of.experts, {tokens, given.top_k})};
  if (tokens == 0) return no_launches();
  const int lanes = capabilities().warp_size;
  return {planned_launch(launch_of_teams(tokens, {lanes, 1}, lanes), choose_experts),
          [problem](const auto& launch, const context& on, const addresses& at) {
            routing_problem bound = problem;
            bound.logits.data = at.logits;
            bound.weights.data = at.weights;
            bound.experts.data = at.experts;
            launch(on, bound);
          }};
}

}  // namespace gantry::detail
