// The kernel for a few rows that are too long for their teams to fill the device. A block takes a part of a row, and is
// launched twice: to leave that part's summary in the workspace, and to rewrite the part from all the row's summaries.
#pragma once

#include "kernels/dnn/rows/row_kernel.hpp"

namespace gantry::detail {

template <class Rule, class Tile>
__global__ void __launch_bounds__(Tile::most_threads, Tile::resident_blocks)
    rewrite_split_rows(const GANTRY_GRID_CONSTANT row_problem<Rule> problem) {
  const row_parts& parts = problem.parts;
  const std::int64_t row = team_index() / parts.count, part = team_index() % parts.count;
  if (row >= problem.rows) return;
  wait_and_allow_next_launch();
  const typename Tile::row_type src(problem.src, row);
  auto* const summaries = static_cast<typename Rule::summary*>(parts.summaries) + row * parts.count;
  const auto across_block = [](typename Rule::summary own) {
    return block_reduce(own, Rule::empty(), [](auto of_lane) { return Rule::across_warp(of_lane, whole_warp()); });
  };
  Tile tile({problem.dst, row}, 0);
  const auto for_each_tile = [&](auto use) GANTRY_INLINE_LAMBDA {
    for (std::int64_t start = part * tile.length(); !tile.is_last(start - tile.length(), problem.columns);
         start += std::int64_t{parts.count} * tile.length()) {
      tile.load(src, start, problem.columns, Rule::padding);
      if constexpr (has_residual<Rule>) tile.add({problem.rule.residual, row}, problem.src.type);
      use();
    }
  };

  typename Rule::summary summary = Rule::empty();
  if (!parts.are_summarised) {
    for_each_tile([&]() GANTRY_INLINE_LAMBDA { summary = Rule::fold(summary, tile); });
    summary = across_block(summary);
    if (threadIdx.x == 0) summaries[part] = summary;
    return;
  }

  summary = across_block(static_cast<int>(threadIdx.x) < parts.count ? summaries[threadIdx.x] : summary);
  if constexpr (requires { problem.rule.is_in_range(summary, problem.columns); }) {
    if (!problem.rule.is_in_range(summary, problem.columns)) [[unlikely]]
      return part == 0 ? call_rewrite_row_exactly(problem, row) : void();
  }
  const auto output_of = problem.rule.finish(summary, row, problem.columns);
  for_each_tile([&]() GANTRY_INLINE_LAMBDA { store_tile(problem, row, tile, output_of); });
}

}  // namespace gantry::detail
