#include "kernels/blas/solvers/lu_kernels.hpp"

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/arch/common/loaded_code.hpp"
#include "kernels/arch/common/predicated.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int panel_threads = 512, swap_threads = 128, swapped_per_group = 4, search_threads = 128;

/// As in LAPACK, the pivot is the first of the largest, by |re| + |im|. A NaN counts as larger than all.
template <class T>
struct pivot_candidate {
  using bits = std::conditional_t<sizeof(real_of<T>) == 8, std::int64_t, std::int32_t>;

  bits size;  ///< Magnitudes are in the order of their bits.
  int row, holder;

  __device__ static pivot_candidate none() { return {-1, 0, 0}; }

  __device__ static pivot_candidate of(T value, int row, int holder) {
    return {std::bit_cast<bits>(sum_of_magnitudes(value)) & std::numeric_limits<bits>::max(), row, holder};
  }

  __device__ static pivot_candidate best_in_warp(pivot_candidate own, int lanes) {
    return warp_reduce(own, [](pivot_candidate a, pivot_candidate b) { return a.beats(b) ? a : b; }, lanes);
  }

  [[nodiscard]] __device__ bool beats(pivot_candidate other) const {
    return size > other.size || (size == other.size && row < other.row);
  }
};

/// A warp's or a block's best row, from the present column on.
template <class T>
struct alignas(16) pivot_offer {
  static constexpr int width = lu_panel_columns(type_of_number<T>);

  T values[width];
  pivot_candidate<T> candidate;

  /// Every lane calls this.
  __device__ static const pivot_offer& best_of(const pivot_offer* offers, int count) {
    const int lane = static_cast<int>(threadIdx.x % 16);
    auto own = pivot_candidate<T>::none();
    if (lane < count) own = {offers[lane].candidate.size, offers[lane].candidate.row, lane};
    return offers[count > 1 ? pivot_candidate<T>::best_in_warp(own, 16).holder : 0];
  }
};

/// Each thread of a block or a cluster holds one row in registers. Rows stay where they are until the end, and only
/// their numbers are swapped. Each step shifts the registers by one, so that the loop need not be unrolled.
template <class T>
__global__ void __launch_bounds__(panel_threads) factor_panel(const lu_panel problem) {
  using offer = pivot_offer<T>;
  using candidate = pivot_candidate<T>;
  const std::int64_t batch = index_along_yz();
  if (batch >= problem.batch_count) return;
  const int thread = static_cast<int>(threadIdx.x), lane = thread % warp_size(), warp = thread / warp_size();
  const int warps = static_cast<int>(blockDim.x) / warp_size(), blocks = static_cast<int>(gridDim.x);
  const auto sync_team = [&] { blocks > 1 ? this_cluster().sync() : block_sync(); };
  wait_and_allow_next_launch();

  const matrix_in_batch<T> a(problem.a, batch);
  const int home = problem.first + static_cast<int>(blockIdx.x * blockDim.x) + thread;
  const auto load_row = [&](bool is_wanted) GANTRY_INLINE_LAMBDA {
    return run_of<T, offer::width>(
        [&](int k) { return load_if(is_wanted && k < problem.columns, &a(home, problem.first + k)); });
  };
  auto values = load_row(home < problem.n);
  int row = home;
  if (blocks > 1) this_cluster().sync();  // Every block has started, so its shared memory may be written.

#pragma unroll 1
  for (int j = problem.first; j < problem.first + problem.columns; ++j) {
    // 1. Each warp offers its best row. Odd and even steps have offers of their own, so one barrier is enough.
    offer* const of_warps = shared_memory<offer>() + j % 2 * (warps + blocks);
    const bool is_candidate = problem.pivots.exists() ? row >= j && row < problem.n : row == j;
    const candidate best =
        candidate::best_in_warp(is_candidate ? candidate::of(values[0], row, home) : candidate::none(), warp_size());
    if (best.size < 0 ? lane == 0 : best.holder == home) {
#pragma unroll
      for (int k = 0; k < offer::width; ++k) of_warps[warp].values[k] = values[k];
      of_warps[warp].candidate = best;
    }
    block_sync();
    const offer* pivot = &offer::best_of(of_warps, warps);

    // 2. Each block hands its best to all the blocks.
    if (blocks > 1) {
      offer* const of_blocks = of_warps + warps;
      for (int rank = warp; rank < blocks; rank += warps) {
        offer& theirs = *this_cluster().map(of_blocks + blockIdx.x, rank);
        if (lane < offer::width) theirs.values[lane] = pivot->values[lane];
        if (lane == 0) theirs.candidate = pivot->candidate;
      }
      this_cluster().sync();
      pivot = &offer::best_of(of_blocks, blocks);
    }

    // 3. The pivot's row is finished, and the rows below it lose their first column.
    const candidate chosen = pivot->candidate;
    if (blockIdx.x == 0 && thread < problem.first + problem.columns - j)
      a(chosen.holder, j + thread) = pivot->values[thread];
    if (home == problem.first && problem.pivots.exists())
      matrix_in_batch<int>(problem.pivots, batch)(j) = chosen.row + 1;
    row = home == chosen.holder ? j : row == j ? chosen.row : row;
    const T multiplier = pivot->values[0] == T{} ? values[0] : quotient(values[0], pivot->values[0]);
    if (row > j && row < problem.n) a(home, j) = multiplier;
#pragma unroll
    for (int k = 1; k < offer::width; ++k) values[k - 1] = values[k] - multiplier * pivot->values[k];
  }

  // 4. The rows that were swapped move.
  sync_team();
  values = load_row(row != home);
  sync_team();
#pragma unroll
  for (int k = 0; k < offer::width; ++k) {
    if (row != home && k < problem.columns) a(row, problem.first + k) = values[k];
  }
}

/// That many lanes take a panel of no more rows, with no barrier and no shared memory. The steps are unrolled.
template <class T, int Lanes>
__global__ void __launch_bounds__(swap_threads) factor_short_panel(const lu_panel problem) {
  constexpr int width = std::min(lu_panel_columns(type_of_number<T>), Lanes);
  const int lane = static_cast<int>(threadIdx.x), rows = problem.n - problem.first;
  const int lane_among_32 = static_cast<int>(threadIdx.y) * Lanes % 32 + lane;
  const bool has_row =
      team_index() < problem.batch_count && lane < rows;  // The others still take part in the shuffles.
  const std::int64_t batch = min(team_index(), problem.batch_count - 1);
  wait_and_allow_next_launch();

  const matrix_in_batch<T> a(problem.a, batch);
  auto values = run_of<T, width>(
      [&](int k) { return load_if(has_row && k < problem.columns, &a(problem.first + lane, problem.first + k)); });
  int row = lane, own_pivot = 0;
#pragma unroll
  for (int j = 0; j < width; ++j) {
    if (j >= problem.columns) continue;  // With a break, Clang would not unroll.
    const bool is_candidate = problem.pivots.exists() ? row >= j && row < rows : row == j;
    const auto size = is_candidate ? pivot_candidate<T>::of(values[j], row, lane).size : -1;
    const auto largest = warp_reduce(size, [](auto x, auto y) { return max(x, y); }, Lanes);
    const int chosen =
        warp_reduce(size == largest ? 32 * row + lane_among_32 : 1024, [](int x, int y) { return min(x, y); }, Lanes);
    if (lane == j) own_pivot = chosen / 32;
    row = lane_among_32 == chosen % 32 ? j : row == j ? chosen / 32 : row;

    const T pivot = broadcast_among_32(values[j], chosen % 32);
    if (row > j && pivot != T{}) values[j] = quotient(values[j], pivot);
#pragma unroll
    for (int k = j + 1; k < width; ++k) {
      const T above = broadcast_among_32(values[k], chosen % 32);
      if (row > j) values[k] -= values[j] * above;
    }
  }

  warp_sync();  // Every lane has read its row.
#pragma unroll
  for (int k = 0; k < width; ++k) {
    if (has_row && k < problem.columns) a(problem.first + row, problem.first + k) = values[k];
  }
  if (has_row && lane < problem.columns && problem.pivots.exists())
    matrix_in_batch<int>(problem.pivots, batch)(problem.first + lane) = problem.first + own_pivot + 1;
}

/// One block works in memory, on a panel with more rows than a team has threads.
template <class T>
__global__ void __launch_bounds__(panel_threads) factor_tall_panel(const lu_panel problem) {
  using candidate = pivot_candidate<T>;
  const std::int64_t batch = index_along_yz();
  if (batch >= problem.batch_count) return;
  const int thread = static_cast<int>(threadIdx.x), end = problem.first + problem.columns;
  wait_and_allow_next_launch();
  const matrix_in_batch<T> a(problem.a, batch);

  for (int j = problem.first; j < end; ++j) {
    if (problem.pivots.exists()) {
      candidate best = candidate::none();
      for (int i = j + thread; i < problem.n; i += panel_threads) {
        if (const candidate own = candidate::of(a(i, j), i, i); own.beats(best)) best = own;
      }
      best = block_reduce(best, candidate::none(),
                          [](candidate own) { return candidate::best_in_warp(own, warp_size()); });
      if (thread == 0) matrix_in_batch<int>(problem.pivots, batch)(j) = best.row + 1;
      if (const int k = problem.first + thread; k < end) a(j, k) = std::exchange(a(best.row, k), a(j, k));
      block_sync();
    }
    for (int i = j + 1 + thread; i < problem.n; i += panel_threads) {
      const T multiplier = a(i, j) = a(j, j) == T{} ? a(i, j) : quotient(a(i, j), a(j, j));
      for (int k = j + 1; k < end; ++k) a(i, k) -= multiplier * a(j, k);
    }
    block_sync();
  }
}

/// 32 lanes take 32 swaps of a few columns at once. Each lane follows two rows back through those swaps, to find where
/// their elements come from.
template <class T>
__global__ void __launch_bounds__(swap_threads) swap_rows(const row_swaps problem) {
  const int lane = static_cast<int>(threadIdx.x % 32),
            chunks = static_cast<int>(divide_up(problem.end - problem.first, 32));
  const std::int64_t group = index_along_yz() * (swap_threads / 32) + threadIdx.x / 32;
  const auto columns = run_of<std::int64_t, swapped_per_group>([&](int i) {
    const std::int64_t column = group * swapped_per_group + i;
    return problem.skips_panel && column >= problem.first ? column + problem.end - problem.first : column;
  });
  wait_and_allow_next_launch();
  const matrix_in_batch<T> b(problem.b, blockIdx.x);
  const matrix_in_batch<const int> pivots(problem.pivots, blockIdx.x);

  for (int chunk = 0; chunk < chunks; ++chunk) {
    const int first = problem.first + 32 * (problem.is_backwards ? chunks - 1 - chunk : chunk), own = first + lane;
    const int given = own < problem.end ? pivots(own) : 0;
    const int pivot = given >= 1 && given <= problem.rows ? given - 1 : own;  // A wild one swaps nothing.
    const int to[]{own, pivot};
    int from[]{own, pivot};
#pragma unroll 4
    for (int step = 0; step < 32; ++step) {
      const int swap = problem.is_backwards ? step : 31 - step, other = broadcast_among_32(pivot, swap);
#pragma unroll
      for (int& row : from) row = row == first + swap ? other : row == other ? first + swap : row;
    }

    const auto moves = [&](int i) {
      return from[i % 2] != to[i % 2] && columns[i / 2] < problem.columns &&
             (i % 2 == 0 || pivot < first || pivot >= first + 32);
    };
    const auto moved =
        run_of<T, 2 * swapped_per_group>([&](int i) { return load_if(moves(i), &b(from[i % 2], columns[i / 2])); });
    warp_sync();
#pragma unroll
    for (int i = 0; i < 2 * swapped_per_group; ++i) {
      if (moves(i)) b(to[i % 2], columns[i / 2]) = moved[i];
    }
    warp_sync();
  }
}

/// A warp takes a batch.
template <class T>
__global__ void __launch_bounds__(search_threads) find_zero_on_diagonal(const zero_search problem) {
  const std::int64_t batch = team_index();
  if (batch >= problem.batch_count) return;
  wait_and_allow_next_launch();
  std::int64_t found = problem.n;
  if (problem.n > 0) {
    const matrix_in_batch<const T> a(problem.a, batch);
#pragma unroll 8
    for (std::int64_t i = threadIdx.x; i < problem.n; i += blockDim.x) found = a(i, i) == T{} ? min(found, i) : found;
  }
  found = warp_reduce(found, [](std::int64_t a, std::int64_t b) { return min(a, b); }, warp_size());
  if (threadIdx.x == 0)
    matrix_in_batch<int>(problem.info, batch)(0) = found < problem.n ? static_cast<int>(found) + 1 : 0;
}

planned_launch<lu_panel> plan_launch(const lu_panel& shape) {
  const device_capabilities& device = capabilities();
  const int rows = shape.n - shape.first, most_blocks = std::min(usable_cluster_size(device), 16);
  const int blocks = static_cast<int>(std::bit_ceil<unsigned>(divide_up(rows, panel_threads)));
  return with_number(shape.a.type, [&]<class T>(T) -> planned_launch<lu_panel> {
    if (const int lanes = rows <= 8 ? 8 : rows <= 16 ? 16 : 32; rows <= lanes) {
      return {blocks_along_yz(divide_up(shape.batch_count, swap_threads / lanes), block(lanes, swap_threads / lanes)),
              lanes == 8    ? factor_short_panel<T, 8>
              : lanes == 16 ? factor_short_panel<T, 16>
                            : factor_short_panel<T, 32>};
    }
    if (blocks > most_blocks) return {blocks_along_yz(shape.batch_count, block(panel_threads)), factor_tall_panel<T>};
    const std::int64_t warps = divide_up(divide_up(rows, blocks), device.warp_size);
    return {clusters_along_yz(shape.batch_count, blocks)
                .with(block(warps * device.warp_size), dynamic_shared(2 * (warps + blocks) * sizeof(pivot_offer<T>))),
            factor_panel<T>};
  });
}

planned_launch<row_swaps> plan_launch(const row_swaps& shape) {
  const std::int64_t columns = shape.columns - (shape.skips_panel ? shape.end - shape.first : 0);
  return {blocks_along_yz(divide_up(columns, swap_threads / 32 * swapped_per_group), block(swap_threads),
                          shape.batch_count),
          with_number(shape.b.type, []<class T>(T) { return swap_rows<T>; })};
}

planned_launch<zero_search> plan_launch(const zero_search& shape) {
  const int lanes = capabilities().warp_size, stacked = search_threads / lanes;
  return {blocks_along_yz(divide_up(shape.batch_count, stacked), block(lanes, stacked)),
          with_number(shape.a.type, []<class T>(T) { return find_zero_on_diagonal<T>; })};
}

}  // namespace gantry::detail
