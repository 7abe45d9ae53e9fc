// The kernel under softmax and the norms. It summarises a row, and then rewrites it.
//
// A team of threads owns a row, and holds a tile of it in registers. If that tile is the whole row, the row is read
// only once. Clusters stretch this to long rows, since 16 blocks hold a mebibyte.
//
// A Rule supplies the arithmetic:
//   padding                      the value that stands beyond the row's end, which must change no summary;
//   summary, empty()             what is known of part of a row, and of none of it;
//   fold(summary, tile)          adds a tile to a summary;
//   across_warp(summary, lanes)  merges the summaries of the team's lanes in a warp;
//   finish(summary, row, n)      returns the function from an input to its output;
//   is_in_range(summary, n)      is optional, and says whether f32 was enough for that summary;
//   rewrite_exactly(exact_row)   does the whole row again in f64, where f32 was not enough;
//   affine_operands              is 1 if gamma may multiply the output, and 2 if beta may then be added;
//   residual, sum                are optional: a tensor to add to the input first, and where to store that sum.
#pragma once

#include <functional>

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/rows/aligned_tile.hpp"
#include "kernels/dnn/rows/exact_row.hpp"
#include "kernels/dnn/rows/ragged_tile.hpp"

namespace gantry::detail {

/// A residual's sum is stored only now, because it may overwrite an input.
template <class Rule, class Tile, class OutputOf>
__device__ __forceinline__ void store_tile(const row_problem<Rule>& problem, std::int64_t row, const Tile& tile,
                                           OutputOf output_of) {
  const std::int64_t own = requires { Tile::has_affine_rows; } ? row : 0;
  const typename Tile::affine_type weights(problem.weights, own), biases(problem.biases, own);
  if constexpr (has_residual<Rule>) {
    if (problem.rule.sum.data != nullptr)
      tile.template store<0>({problem.rule.sum, row}, std::identity(), weights, biases);
  }
  tile.template store<Rule::affine_operands>({problem.dst, row}, output_of, weights, biases);
}

template <class Rule, class Tile>
__global__ void __launch_bounds__(Tile::most_threads, Tile::resident_blocks)
    rewrite_rows(const GANTRY_GRID_CONSTANT row_problem<Rule> problem) {
  const std::int64_t row = team_index();
  if (row >= problem.rows) return;
  const team_reduction across_team(Rule::empty());
  wait_and_allow_next_launch();
  const typename Tile::row_type src(problem.src, row);
  const typename Tile::affine_type weights(problem.weights, 0), biases(problem.biases, 0);
  Tile tile({problem.dst, row}, problem.spacing_bits);
  const auto load_tile = [&](std::int64_t start) GANTRY_INLINE_LAMBDA {
    tile.load(src, start, problem.columns, Rule::padding);
    if constexpr (has_residual<Rule>) tile.add({problem.rule.residual, row}, problem.src.type);
  };

  // 1. Summarise.
  typename Rule::summary summary = Rule::empty();
  std::int64_t start = 0;
  for (;; start += tile.length()) {
    load_tile(start);
    const bool is_last = tile.is_last(start, problem.columns);
    // With few rows, which take few steps, nothing else would hide the latency of the weights.
    if (Tile::steps < 8 && is_last && row == 0) {
      if (Rule::affine_operands > 0) tile.prefetch(weights);
      if (Rule::affine_operands > 1) tile.prefetch(biases);
    }
    summary = Rule::fold(summary, tile);
    if (is_last) break;
  }
  const auto across_warp = [lanes = tile.lanes()](auto own) { return Rule::across_warp(own, lanes); };
  summary = across_team(summary, across_warp);
  if constexpr (requires { problem.rule.is_in_range(summary, problem.columns); }) {
    const bool is_out_of_range = !problem.rule.is_in_range(summary, problem.columns);
    if (Tile::may_share_warp ? __any(is_out_of_range) != 0 : is_out_of_range) [[unlikely]]
      return Tile::steps < 8 ? rewrite_row_exactly(problem, row) : call_rewrite_row_exactly(problem, row);
  }
  const auto output_of = problem.rule.finish(summary, row, problem.columns);

  // 2. Rewrite, backwards: the last tile is still in registers, and the one before it is the likeliest to be in L2.
  for (;;) {
    store_tile(problem, row, tile, output_of);
    if (start == 0) break;
    start -= tile.length();
    load_tile(start);
  }
}

}  // namespace gantry::detail
