// The backward of softmax and of the norms along rows. A team holds a tile of its row, takes a few sums along that, and
// rewrites it. With g = gamma diff_dst, and y the forward's dst or the normalised src, diff_src is
//
//   y (g - sum(g y))                          for softmax,
//   g - e^y sum(g)                            for its logarithm,
//   (g - mean(g) - y mean(g y)) / deviation   for layer norm, and the same without mean(g) for RMS norm.
#pragma once

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/rows/ragged_tile.hpp"

namespace gantry::detail {

enum class row_function { softmax, log_softmax, layer_norm, rms_norm };

struct row_gradient_problem {
  row_function function;
  float epsilon;
  bool has_inverse_deviation;
  int spacing_bits;
  std::int64_t rows, columns;
  std::int64_t teams;  ///< A team of a norm takes every so many rows.
  row_operand known;   ///< This is the forward's dst or, for a norm, its src.
  row_operand diff_dst, diff_src;
  row_operand gamma, mean, variance;
  row_operand gamma_sums, beta_sums;  ///< Each is null, or has a row for each team: its share of that gradient.
};

struct gradient_sums {
  float plain, weighted, squares;

  __device__ friend gradient_sums operator+(gradient_sums a, gradient_sums b) {
    return {a.plain + b.plain, a.weighted + b.weighted, a.squares + b.squares};
  }
};

/// A tile of `known` and of diff_dst. Elements past the row's ends are zeros.
template <int Steps>
struct gradient_tile : ragged_share<Steps> {
  using ragged_share<Steps>::ragged_share;
  std::array<run_values, Steps> known, diff;

  __device__ __forceinline__ void load(const row_gradient_problem& problem, std::int64_t row, std::int64_t start) {
    this->move_to(start, problem.columns);
    const auto first = ragged_share<Steps>::load({problem.known, row});
    const auto second = ragged_share<Steps>::load({problem.diff_dst, row});
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      known[i] = values_of(problem.known.type, first[i]);
      diff[i] = values_of(problem.diff_dst.type, second[i]);
    }
  }

  /// Adds up `sums_of_tile()` over the row, and returns the start of the last tile, which it then holds.
  template <class SumsOfTile>
  __device__ __forceinline__ std::int64_t sum_row(const row_gradient_problem& problem, std::int64_t row,
                                                  gradient_sums& total, SumsOfTile sums_of_tile) {
    long_sum<gradient_sums, float> own{};
    for (std::int64_t start = 0;; start += this->length()) {
      load(problem, row, start);
      total = sums_of_tile();
      if (start == 0 && this->is_last(0, problem.columns)) return 0;
      own.add(total);
      total = own.sum;
      if (this->is_last(start, problem.columns)) return start;
    }
  }

  /// Calls `rewrite()` for each tile, backwards: the one before the last is the likeliest to be in L2.
  template <class Rewrite>
  __device__ __forceinline__ void rewrite_row(const row_gradient_problem& problem, std::int64_t row, std::int64_t start,
                                              Rewrite rewrite) {
    for (;; load(problem, row, start -= this->length())) {
      rewrite();
      if (start == 0) return;
    }
  }
};

// These two are some elements' share of the row's sum, and their gradient.

template <std::size_t N>
__device__ __forceinline__ float softmax_terms(bool is_logarithm, const std::array<float, N>& y,
                                               const std::array<float, N>& g) {
  float sum = 0;
#pragma unroll
  for (std::size_t e = 0; e < N; ++e) sum += g[e] * (is_logarithm ? 1 : y[e]);
  return sum;
}

template <std::size_t N>
__device__ __forceinline__ std::array<float, N> softmax_gradient(bool is_logarithm, const std::array<float, N>& y,
                                                                 const std::array<float, N>& g, float total) {
  return is_logarithm ? run_of<float, N>([&](int e) { return g[e] - fast_exp(y[e]) * total; })
                      : run_of<float, N>([&](int e) { return y[e] * (g[e] - total); });
}

template <int Steps>
__global__ void __launch_bounds__(max_row_threads, 2)
    differentiate_softmax(const GANTRY_GRID_CONSTANT row_gradient_problem given) {
  const row_gradient_problem& problem = in_place(&given);
  const std::int64_t row = team_index();
  if (row >= problem.rows) return;
  const team_reduction across_team(0.0f);
  const bool is_logarithm = problem.function == row_function::log_softmax;
  const ragged_row diff_src(problem.diff_src, row);
  gradient_tile<Steps> tile(diff_src, problem.spacing_bits);
  wait_and_allow_next_launch();

  gradient_sums own;
  const std::int64_t last = tile.sum_row(problem, row, own, [&]() GANTRY_INLINE_LAMBDA {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < Steps; ++i) sum += softmax_terms(is_logarithm, tile.known[i], tile.diff[i]);
    return gradient_sums{sum};
  });
  const float total = across_team(own.plain, [&](float part) { return warp_sum(part, tile.lanes()); });

  tile.rewrite_row(problem, row, last, [&]() GANTRY_INLINE_LAMBDA {
#pragma unroll
    for (int i = 0; i < Steps; ++i)
      tile.place(diff_src, i).store(softmax_gradient(is_logarithm, tile.known[i], tile.diff[i], total));
  });
}

/// The same with an edged_tile of each operand.
template <class Tile>
__global__ void __launch_bounds__(Tile::most_threads, Tile::resident_blocks)
    differentiate_edged_softmax(const GANTRY_GRID_CONSTANT row_gradient_problem given) {
  const row_gradient_problem& problem = in_place(&given);
  const std::int64_t row = team_index();
  if (row >= problem.rows) return;
  const team_reduction across_team(0.0f);
  const bool is_logarithm = problem.function == row_function::log_softmax;
  const typename Tile::row_type diff_src(problem.diff_src, row);
  Tile known(diff_src), diff(diff_src);
  wait_and_allow_next_launch();
  known.load({problem.known, row}, 0, problem.columns, 0);
  diff.load({problem.diff_dst, row}, 0, problem.columns, 0);

  float sum = 0;
  const auto sum_for = [&](bool logarithm) GANTRY_INLINE_LAMBDA {
    known.for_each_beside(diff, [&](const auto& y, const auto& g) { sum += softmax_terms(logarithm, y, g); });
  };
  is_logarithm ? sum_for(true) : sum_for(false);  // Choosing for each element would keep them all widened, and spill.
  const float total = across_team(sum, [](float part) { return warp_sum(part, Tile::lanes()); });
  known.store_beside(diff, diff_src,
                     [&](const auto& y, const auto& g) { return softmax_gradient(is_logarithm, y, g, total); });
}

}  // namespace gantry::detail
