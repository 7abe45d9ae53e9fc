#include <gantry/dnn/experts.hpp>

#include "kernels/core/run_place.hpp"
#include "kernels/dnn/gather/gather_rows.hpp"
#include "kernels/dnn/gather/grouping.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

/// Without items, every row is zeros.
struct sorted_tokens {
  static constexpr int at_once = 1;

  const keyed_item* items;
  int groups, top_k;

  [[nodiscard]] __device__ term_range range_of(std::int64_t row) const {
    return {row, items != nullptr ? row + 1 : row};
  }
  [[nodiscard]] __device__ weighted_row at(std::int64_t term) const {
    return {items[term].key < groups ? items[term].item / top_k : -1};
  }
};

struct placed_tokens {
  static constexpr int at_once = 2;

  strided_matrix places, weights;
  std::int64_t rows;
  int top_k;

  [[nodiscard]] __device__ term_range range_of(std::int64_t token) const {
    return {token * top_k, (token + 1) * top_k};
  }
  [[nodiscard]] __device__ weighted_row at(std::int64_t term) const {
    const int token = static_cast<int>(term) / top_k, choice = static_cast<int>(term) % top_k,
              place = places.at(token, choice);
    if (place < 0 || place >= rows) return {-1};
    return {place, weights.exists() ? weights.load(token, choice) : 1};
  }
};

struct unpermuting_gradient {
  placed_tokens terms;
  std::int64_t items, columns;
  strided_matrix src, diff_dst, diff_src, diff_weights;
};

/// A warp takes one of a token's places.
__global__ void __launch_bounds__(256) differentiate_unpermute(const GANTRY_GRID_CONSTANT unpermuting_gradient given) {
  const unpermuting_gradient& problem = in_place(&given);
  if (team_index() >= problem.items) return;
  const std::int64_t token = team_index() / problem.terms.top_k;
  wait_and_allow_next_launch();
  const weighted_row own = problem.terms.at(team_index());
  float product = 0;
#pragma unroll 2
  for (std::int64_t column = threadIdx.x * run_size; own.row >= 0 && column < problem.columns;
       column += warp_size() * run_size) {
    const loaded_run of_src = problem.src.run(own.row, column, problem.columns).load();
    const run_values diff = problem.diff_dst.run(token, column, problem.columns).values(),
                     x = values_of(problem.src.type, of_src);
    problem.diff_src.run(own.row, column, problem.columns).store(run_of<float, run_size>([&](int e) {
      return own.weight * diff[e];
    }));
#pragma unroll
    for (int e = 0; e < run_size; ++e) product += diff[e] * x[e];
  }
  product = warp_sum(product);
  if (threadIdx.x == 0) problem.diff_weights.store(token, team_index() % problem.terms.top_k, product);
}

namespace {

/// Checks the tokens, their s32 for each expert that they take, and their permuted rows. Returns that count of experts.
int checked_top_k(const tensor_checks& require, const named_layout& tokens, const named_layout& choices,
                  const named_layout& permuted) {
  require.rank(tokens.field, tokens.layout, {"tokens", "columns"});
  require.rank(choices.field, choices.layout, {"tokens", "top_k"});
  require.rank(permuted.field, permuted.layout, {"rows", "columns"});
  require.working_type(tokens.field, tokens.layout);
  require.working_type(permuted.field, permuted.layout);
  const std::int64_t top_k = choices.layout.shape()[1];
  require.indices(choices.field, choices.layout, {tokens.layout.shape()[0], top_k});
  require.shape(permuted.field, permuted.layout, {permuted.layout.shape()[0], tokens.layout.shape()[1]});
  if (std::max(choices.layout.element_count(), top_k) > planned_grouping::most)
    require.refuse(choices.field, " has shape ", choices.layout.shape(), ", past the limit of 2^30 elements");
  return static_cast<int>(top_k);
}

placed_tokens checked_places(const tensor_checks& require, const named_layout& tokens, const tensor_layout& places,
                             const tensor_layout& src, const std::optional<tensor_layout>& weights) {
  const int top_k = checked_top_k(require, tokens, {"places", places}, {"src", src});
  if (weights) {
    require.working_type("weights", *weights);
    require.shape("weights", *weights, places.shape());
  }
  return {places, weights, src.shape()[0], top_k};
}

placed_tokens with_addresses(placed_tokens terms, const auto& at) {
  terms.places.data = at.places;
  terms.weights.data = at.weights;
  return terms;
}

struct planned_permutation {
  sorted_tokens terms;
  planned_grouping group;
  planned_gather<sorted_tokens> copy;

  void run(const context& on, const dnn::permute_tokens_op::addresses& at) const {
    const run_workspace workspace({dnn::permute_tokens_op::name}, on, workspace_bytes());
    const keyed_item* const items = group.run(on, at.experts, at.offsets, at.places, workspace.as<std::byte>());
    copy.run(chained(on), {items, terms.groups, terms.top_k}, at.src, at.dst);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return group.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(group, copy); }
};

/// A row that no place names has no gradient, so all are cleared first.
struct planned_unpermuting_gradient {
  unpermuting_gradient shape;
  planned_gather<sorted_tokens> clear;
  std::optional<planned_launch<unpermuting_gradient>> differentiate{};

  void run(const context& on, const dnn::unpermute_tokens_backward_op::addresses& at) const {
    clear.run(on, {}, nullptr, at.diff_src);
    if (!differentiate) return;
    (*differentiate)(on, {with_addresses(shape.terms, at), shape.items, shape.columns, shape.src.bound_to(at.src),
                          shape.diff_dst.bound_to(at.diff_dst), shape.diff_src.bound_to(at.diff_src),
                          shape.diff_weights.bound_to(at.diff_weights)});
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(clear, differentiate); }
};

}  // namespace

template <>
auto builder<dnn::permute_tokens_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  const int top_k = checked_top_k(plan, {"src", of.src}, {"experts", of.experts}, {"dst", of.dst});
  if (given.groups < 1 || given.groups > planned_grouping::most)
    plan.refuse("groups = ", given.groups, " must be from 1 to 2^30");
  const auto items = static_cast<int>(of.experts.element_count()), groups = static_cast<int>(given.groups);
  plan.output("dst", of.dst, {items, of.src.shape()[1]});
  plan.indices("offsets", of.offsets, {groups});
  plan.indices("places", of.places, of.experts.shape());
  plan.output("offsets", of.offsets, {groups});
  plan.output("places", of.places, of.experts.shape());
  return planned_permutation{{nullptr, groups, top_k},
                             planned_grouping({.items = items,
                                               .groups = groups,
                                               .skipped = -1,
                                               .keys = index_list(of.experts),
                                               .ends = of.offsets,
                                               .places = index_list(of.places)}),
                             {of.src, of.dst}};
}

template <>
auto builder<dnn::unpermute_tokens_op>::build(planner& plan, const attributes& /*given*/, const layouts& of)
    -> implementation {
  const placed_tokens terms = checked_places(plan, {"dst", of.dst}, of.places, of.src, of.weights);
  plan.output("dst", of.dst, of.dst.shape());
  return {planned_gather<placed_tokens>(of.src, of.dst),
          [terms](const auto& gather, const context& on, const addresses& at) {
            gather.run(on, with_addresses(terms, at), at.src, at.dst);
          }};
}

template <>
auto builder<dnn::unpermute_tokens_backward_op>::build(planner& plan, const attributes& /*given*/, const layouts& of)
    -> implementation {
  const placed_tokens terms = checked_places(plan, {"diff_dst", of.diff_dst}, of.places, of.src, of.weights);
  plan.working_type("diff_src", of.diff_src);
  plan.working_type("diff_weights", of.diff_weights);
  plan.output("diff_src", of.diff_src, of.src.shape());
  plan.output("diff_weights", of.diff_weights, of.places.shape());
  const std::int64_t items = of.places.element_count();
  planned_unpermuting_gradient planned{
      {terms, items, of.src.shape()[1], of.src, of.diff_dst, of.diff_src, of.diff_weights}, {of.src, of.diff_src}};
  const int lanes = capabilities().warp_size;
  if (items > 0) planned.differentiate.emplace(launch_of_teams(items, {lanes, 1}, lanes), differentiate_unpermute);
  return planned;
}

}  // namespace gantry::detail
