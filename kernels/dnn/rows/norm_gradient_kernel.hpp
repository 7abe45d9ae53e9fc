// The backward of the norms along rows. Resident teams take row after row, and sum the gradients of gamma and beta.
#pragma once

#include "kernels/dnn/rows/row_gradient_kernel.hpp"

namespace gantry::detail {

using row_reduction = team_reduction<gradient_sums, true>;

/// The arithmetic of one row of a norm, in which y = (src - centre) scale.
class norm_gradient_row {
 public:
  /// It only starts the loads of the row's statistics.
  __device__ __forceinline__ norm_gradient_row(const row_gradient_problem& problem, std::int64_t row) {
    if (problem.function != row_function::layer_norm) return;
    centre = scalar_access{problem.mean.type}.load(problem.mean.data, problem.mean.rows.offset(row));
    scale_ = scalar_access{problem.variance.type}.load(problem.variance.data, problem.variance.rows.offset(row));
  }

  /// Sums along the row, of which `own_sums()` gives this thread's share. RMS norm has no statistics yet, so its scale
  /// is 1, unless the squares leave the range of f32. It then tries again with a power of two.
  template <class OwnSums>
  __device__ __forceinline__ void measure(const row_gradient_problem& problem, const row_reduction& across_team,
                                          OwnSums own_sums) {
    const bool is_centred = problem.function == row_function::layer_norm;
    const float share = 1 / static_cast<float>(problem.columns);
    if (is_centred && !problem.has_inverse_deviation) scale_ = rsqrtf(scale_ + problem.epsilon);
    float mean_square = 1;
    gradient_sums total;
#pragma unroll 1
    for (int attempt = 0; attempt < 2; ++attempt) {
      total = across_team(own_sums(),
                          [](gradient_sums part) { return warp_reduce(part, std::plus(), ragged_share<1>::lanes()); });
      if (is_centred) break;
      mean_square = total.squares * share + problem.epsilon * scale_ * scale_;
      const bool is_safe = is_safe_square(mean_square);
      if (attempt > 0 || __all(is_safe) != 0) break;  // Teams that share a warp try again together.
      scale_ = is_safe ? 1 : mean_square > 1 ? 0x1p-80f : 0x1p90f;
    }
    inverse_ = is_centred ? 1 : rsqrtf(mean_square);
    mean_plain_ = is_centred ? total.plain * share : 0;
    mean_weighted_ = total.weighted * share * inverse_;
  }

  [[nodiscard]] __device__ __forceinline__ gradient_sums terms_of(float x, float diff, float gain) const {
    const float y = (x - centre) * scale_, g = diff * gain;
    return {g, g * y, y * y};
  }

  /// Returns an element of diff_src, and adds to its column's sums.
  __device__ __forceinline__ float rewrite(float x, float diff, float gain, float& gamma_sum, float& beta_sum) const {
    const float y = (x - centre) * scale_ * inverse_;
    gamma_sum += diff * y;
    beta_sum += diff;
    // The product is rounded as it was for the sums, so that a row of one element gets exactly 0.
    return (fmaf(diff, gain, 0) - mean_plain_ - y * mean_weighted_) * inverse_ * scale_;
  }

  float centre = 0;

 private:
  float scale_ = 1, inverse_ = 1, mean_plain_ = 0, mean_weighted_ = 0;
};

/// A thread keeps the same columns in all its rows, so their shares of diff_gamma and diff_beta stay in its registers.
template <int Steps>
__global__ void __launch_bounds__(max_row_threads, 1)
    differentiate_norm(const GANTRY_GRID_CONSTANT row_gradient_problem given) {
  const row_gradient_problem& problem = in_place(&given);
  const std::int64_t team = team_index();
  if (team >= problem.teams) return;
  const row_reduction across_team({});
  gradient_tile<Steps> tile({problem.diff_src, team}, problem.spacing_bits);
  const bool has_one_tile = tile.is_last(0, problem.columns);
  wait_and_allow_next_launch();

  std::array<run_values, Steps> gains, gamma_sums{}, beta_sums{};
  const auto load_gains = [&]() GANTRY_INLINE_LAMBDA {
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      gains[i] = problem.gamma.data != nullptr ? tile.place({problem.gamma, 0}, i).values()
                                               : run_of<float, run_size>([](int) { return 1.0f; });
    }
  };
  const auto store_sums = [&](const row_operand& to, std::array<run_values, Steps>& sums,
                              bool adds) GANTRY_INLINE_LAMBDA {
#pragma unroll
    for (int i = 0; i < Steps && to.data != nullptr; ++i) {
      const run_place place = tile.place({to, team}, i);
      const run_values before = adds ? std::bit_cast<run_values>(place.load()) : run_values{};
      place.store(std::bit_cast<loaded_run>(run_of<float, run_size>([&](int e) { return before[e] + sums[i][e]; })));
      sums[i] = {};
    }
  };

  for (std::int64_t row = team; row < problem.rows; row += problem.teams) {
    const bool is_last_row = row + problem.teams >= problem.rows;
    norm_gradient_row rule(problem, row);
    std::int64_t last = 0;
    rule.measure(problem, across_team, [&]() GANTRY_INLINE_LAMBDA {
      gradient_sums total;
      last = tile.sum_row(problem, row, total, [&]() GANTRY_INLINE_LAMBDA {
        if (row == team || !has_one_tile) load_gains();
        if (has_one_tile && !is_last_row) {
          tile.prefetch({problem.known, row + problem.teams});
          tile.prefetch({problem.diff_dst, row + problem.teams});
        }
        gradient_sums sums{};
#pragma unroll
        for (int i = 0; i < Steps; ++i) {
          const run_values x = padded(tile.known[i], tile.present(i), rule.centre);
#pragma unroll
          for (int e = 0; e < run_size; ++e) sums = sums + rule.terms_of(x[e], tile.diff[i][e], gains[i][e]);
        }
        return sums;
      });
      return total;
    });

    const ragged_row diff_src(problem.diff_src, row);
    tile.rewrite_row(problem, row, last, [&]() GANTRY_INLINE_LAMBDA {
      if (!has_one_tile) load_gains();
#pragma unroll
      for (int i = 0; i < Steps; ++i) {
        tile.place(diff_src, i).store(run_of<float, run_size>([&](int e) {
          return rule.rewrite(tile.known[i][e], tile.diff[i][e], gains[i][e], gamma_sums[i][e], beta_sums[i][e]);
        }));
      }
      if (has_one_tile && !is_last_row) return;
      store_sums(problem.gamma_sums, gamma_sums, !has_one_tile && row > team);
      store_sums(problem.beta_sums, beta_sums, !has_one_tile && row > team);
    });
  }
}

inline constexpr int aligned_steps = 2;

struct held_row {
  std::array<pack, aligned_steps> packs;
  std::uint32_t edge;
};

/// A thread's share of the rows that its block holds, whose outputs are all aligned like the first. The
/// elements before and after their whole packs are a row's edges, and go one each to the first threads.
template <class T, bool HasEdges>
class held_packs_of {
 public:
  __device__ held_packs_of(const row_operand& written, std::int64_t first_row)
      : head_(HasEdges ? -head_before(start_of(written, first_row), data_type_of<T>, 0) & (run_size - 1) : 0) {
    const auto columns = static_cast<int>(written.columns.extents[0]), thread = static_cast<int>(threadIdx.x);
    end_ = HasEdges ? head_ + (columns - head_) / run_size * run_size : columns;
    edge_column = thread < head_ ? thread : end_ + thread - head_;
    has_edge = HasEdges && edge_column < columns;
  }

  [[nodiscard]] __device__ int column_of(int step) const {
    return head_ + static_cast<int>(step * blockDim.x + threadIdx.x) * run_size;
  }
  [[nodiscard]] __device__ bool exists(int step) const { return column_of(step) < end_; }

  [[nodiscard]] __device__ __forceinline__ held_row load(const row_operand& of, std::int64_t index) const {
    const T* const first = start_of(of, index);
    const std::uint32_t edge =
        HasEdges ? load_code_if(has_edge, reinterpret_cast<const std::uint16_t*>(first + edge_column)) : 0;
    if (HasEdges && reinterpret_cast<std::uintptr_t>(first + head_) % sizeof(pack) != 0) {
      return {load_misaligned_packs<aligned_steps>(first + column_of(0), static_cast<int>(blockDim.x) * run_size,
                                                   [&](int step) { return exists(step); }),
              edge};
    }
    return {run_of<pack, aligned_steps>(
                [&](int step) { return exists(step) ? load_pack(first + column_of(step)) : pack{}; }),
            edge};
  }

  __device__ static T* start_of(const row_operand& of, std::int64_t index) {
    return static_cast<T*>(of.data) + index * of.rows.strides[0];
  }

  int edge_column;
  bool has_edge;

 private:
  int head_, end_;
};

/// The backward of a norm whose rows of T one block holds, if a team's rows of diff_src are aligned alike. It keeps
/// them as they are stored, which leaves registers for the next row.
template <class T, bool HasEdges>
__global__ void __launch_bounds__(max_row_threads, 1)
    differentiate_aligned_norm(const GANTRY_GRID_CONSTANT row_gradient_problem given) {
  using access = vectorized_access<T>;
  constexpr int steps = aligned_steps;
  const row_gradient_problem& problem = in_place(&given);
  const std::int64_t team = team_index();
  if (team >= problem.teams) return;
  const row_reduction across_team({}, false);
  const held_packs_of<T, HasEdges> own(problem.diff_src, team);
  const auto run_in = [&](const row_operand& of, std::int64_t start, int step) {
    const std::int64_t stride = of.columns.strides[0];
    return run_place(of.data, of.type, start + own.column_of(step) * stride, stride, own.exists(step) ? whole_run : 0);
  };
  const auto value_of = [](std::uint32_t edge) { return widen_from<data_type_of<T>>(edge); };
  wait_and_allow_next_launch();

  auto next_known = own.load(problem.known, team), next_diff = own.load(problem.diff_dst, team);
  norm_gradient_row next_rule(problem, team);
  const row_operand& gamma = problem.gamma;
  const auto gains = run_of<run_values, steps>([&](int step) {
    return gamma.data != nullptr ? run_in(gamma, 0, step).values() : run_of<float, run_size>([](int) { return 1.0f; });
  });
  std::array<run_values, steps> gamma_sums{}, beta_sums{};

  __shared__ struct {
    float gain, gamma_sum, beta_sum;
  } of_edges[most_stacked_warps][2 * run_size];  // No registers are left for these.
  auto& of_edge = of_edges[threadIdx.y][threadIdx.x % (2 * run_size)];
  if (own.has_edge) {
    const std::int64_t offset = own.edge_column * gamma.columns.strides[0];
    of_edge = {gamma.data != nullptr ? scalar_access{gamma.type}.load(gamma.data, offset) : 1, 0, 0};
  }
#pragma unroll 1
  for (std::int64_t row = team; row < problem.rows; row += problem.teams) {
    const auto known = next_known, diff = next_diff;
    norm_gradient_row rule = next_rule;
    if (const std::int64_t next = row + problem.teams; next < problem.rows) {
      next_known = own.load(problem.known, next), next_diff = own.load(problem.diff_dst, next);
      next_rule = {problem, next};
    }
    rule.measure(problem, across_team, [&]() GANTRY_INLINE_LAMBDA {
      gradient_sums sums =
          own.has_edge ? rule.terms_of(value_of(known.edge), value_of(diff.edge), of_edge.gain) : gradient_sums{};
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        if (!own.exists(step)) continue;
        const run_values x = access::widen(known.packs[step]), g = access::widen(diff.packs[step]);
#pragma unroll
        for (int e = 0; e < run_size; ++e) sums = sums + rule.terms_of(x[e], g[e], gains[step][e]);
      }
      return sums;
    });
    T* const diff_src = own.start_of(problem.diff_src, row);
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      if (!own.exists(step)) continue;
      const run_values x = access::widen(known.packs[step]), g = access::widen(diff.packs[step]);
      store_pack(diff_src + own.column_of(step), access::narrow(run_of<float, run_size>([&](int e) {
                   return rule.rewrite(x[e], g[e], gains[step][e], gamma_sums[step][e], beta_sums[step][e]);
                 })));
    }
    if (own.has_edge) {
      diff_src[own.edge_column] =
          T(rule.rewrite(value_of(known.edge), value_of(diff.edge), of_edge.gain, of_edge.gamma_sum, of_edge.beta_sum));
    }
  }
  const auto store_sums = [&](const row_operand& to, const auto& sums, const float& edge) GANTRY_INLINE_LAMBDA {
    if (to.data == nullptr) return;
    const std::int64_t start = team * to.rows.strides[0];
#pragma unroll
    for (int step = 0; step < steps; ++step) run_in(to, start, step).store(sums[step]);
    if (own.has_edge) static_cast<float*>(to.data)[start + own.edge_column] = edge;
  };
  store_sums(problem.gamma_sums, gamma_sums, of_edge.gamma_sum);
  store_sums(problem.beta_sums, beta_sums, of_edge.beta_sum);
}

}  // namespace gantry::detail
