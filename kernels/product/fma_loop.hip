// The main loop on plain fused multiply-adds. With a general source it takes any product, on any device.
//
// 16 by 16 threads make a square tile. Each thread owns 4 by 4 patches that lie 64 apart, so that its reads of shared
// memory are 16 bytes wide and its neighbours' are contiguous.
#include "kernels/core/access.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"
#include "kernels/product/main_loops.hpp"
#include "kernels/product/operand_reader.hpp"
#include "kernels/product/staged_sums.hpp"
#include "kernels/product/step_range.hpp"

namespace gantry::detail {

constexpr int fma_threads = 256;

struct fma_problem {
  product common;
  tile_order tiles;
  bool is_left_along_k, is_right_along_k;
};

/// One element at a time, of any operand.
template <class Sum>
class general_source {
 public:
  static constexpr int width = 1, tile = 64;
  using sum = Sum;
  using raw = Sum;

  __device__ general_source(const product& problem, const product_operand& operand, std::uint32_t batch)
      : reader_(problem, operand, problem.batches, batch) {}

  [[nodiscard]] __device__ raw load(std::int64_t line, std::int64_t depth, bool /*is_along_k*/) const {
    if constexpr (std::is_same_v<Sum, float>) {
      return reader_.value(line, depth);
    } else {
      return reader_.integer_less_zero_point(line, depth);
    }
  }

  __device__ static std::array<Sum, 1> widen(raw value) { return {value}; }

 private:
  operand_reader reader_;
};

/// 16 aligned bytes at a time, along k or across it.
template <class Access, int Tile, bool MayHaveWindows = false>
class packed_source {
 public:
  static constexpr int width = Access::width, tile = Tile;
  using sum = float;
  using raw = pack;

  __device__ packed_source(const product& problem, const product_operand& operand, std::uint32_t batch)
      : problem_(problem), operand_(operand), first_(operand.values.offset_of(problem.batches, batch)) {}

  [[nodiscard]] __device__ raw load(std::int64_t line, std::int64_t depth, bool is_along_k) const {
    const matrix_view& values = operand_.values;
    if (MayHaveWindows && operand_.is_windowed) {
      const window_view& windows = problem_.windows;
      const auto [exists, offset] =
          windows.place_of(windows.corner_of(is_along_k ? line : depth), windows.tap_of(is_along_k ? depth : line));
      return exists ? Access(values.type).load(values.data, first_ + offset) : raw{};
    }
    const std::int64_t offset = is_along_k ? line * values.row_stride + depth : depth * values.column_stride + line;
    const std::int64_t run = is_along_k ? problem_.k - depth : operand_.lines - line;
    return load_partial(Access(values.type), values.data, first_ + offset,
                        line < operand_.lines && depth < problem_.k ? run : 0);
  }

  __device__ static auto widen(const raw& packed) { return Access::widen(packed); }

 private:
  const product& problem_;
  const product_operand& operand_;
  std::int64_t first_;
};

/// One operand's share of a step in k. Groups of 16 swap places in its deeper half, which spreads a transposing store
/// over the banks. Padding would too, but then only one block would fit in AMD's 64 KiB.
template <class Source>
struct alignas(16) fma_slab {
  typename Source::sum values[fma_depth][Source::tile];

  /// Elements that differ only outside bit 4 of their line keep their distance.
  __device__ auto* at(int depth, int line) { return &values[depth][line ^ depth / 8 * 16]; }
};

/// Moves slabs from global memory to registers, and a step later from registers to shared memory.
template <class Source>
class slab_loader {
 public:
  __device__ slab_loader(const Source& source, std::int64_t first_line, bool is_along_k)
      : source_(source), first_line_(first_line), is_along_k_(is_along_k) {}

  __device__ void fetch(std::int64_t first_k) {
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const position own = position_of(i);
      held_[i] = source_.load(first_line_ + own.line, first_k + own.depth, is_along_k_);
    }
  }

  __device__ void deposit(fma_slab<Source>& slab) const {
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const position own = position_of(i);
      const auto values = Source::widen(held_[i]);
      if (is_along_k_) {
#pragma unroll
        for (int e = 0; e < width; ++e) *slab.at(own.depth + e, own.line) = values[e];
      } else {
#pragma unroll
        for (int e = 0; e < width; ++e) slab.at(own.depth, own.line)[e] = values[e];
      }
    }
  }

 private:
  static constexpr int width = Source::width, tile = Source::tile;
  static constexpr int loads = tile * fma_depth / width / fma_threads;

  struct position {
    int line, depth;
  };

  /// Consecutive threads follow memory.
  [[nodiscard]] __device__ position position_of(int load) const {
    const int element = (load * fma_threads + static_cast<int>(threadIdx.x)) * width;
    return is_along_k_ ? position{element / fma_depth, element % fma_depth} : position{element % tile, element / tile};
  }

  Source source_;
  std::int64_t first_line_;
  bool is_along_k_;
  typename Source::raw held_[loads] = {};
};

/// Where a thread's i-th row or column lies in the tile.
__device__ constexpr int fma_owned(int lane, int i) { return i / 4 * 64 + lane * 4 + i % 4; }

/// The grid's x splits k, and is a cluster.
template <class Source>
__global__ void __launch_bounds__(fma_threads, 2) fma_product(const GANTRY_GRID_CONSTANT fma_problem given) {
  const fma_problem& problem = in_place(&given);
  using sum = typename Source::sum;
  constexpr int owned = Source::tile / 16;
  const product& common = problem.common;
  if (index_along_yz() >= problem.tiles.count()) return;
  const tile_origin tile = problem.tiles.origin_of(static_cast<int>(index_along_yz()));
  const int column_lane = static_cast<int>(threadIdx.x % 16), row_lane = static_cast<int>(threadIdx.x / 16);
  take_turn();

  // Two buffers of each, so that one barrier a step is enough.
  __shared__ union {
    struct {
      fma_slab<Source> left[2], right[2];
    } slabs;
    staged_sums<sum, 64, Source::tile> staged;
  } shared;
  slab_loader<Source> left({common, common.left, tile.batch}, tile.row, problem.is_left_along_k);
  slab_loader<Source> right({common, common.right, tile.batch}, tile.column, problem.is_right_along_k);

  sum sums[owned][owned] = {};
  int buffer = 0;
  const auto steps =
      step_range::of_part(common.part_of(tile.batch), static_cast<int>(divide_up(common.depth(), fma_depth)),
                          static_cast<int>(divide_up(common.k, fma_depth)));
  for (int step = steps.first - 1; step < steps.end; ++step, buffer ^= 1) {
    if (step >= steps.first) {
      left.deposit(shared.slabs.left[buffer]);
      right.deposit(shared.slabs.right[buffer]);
      block_sync();
    }
    left.fetch(std::int64_t{step + 1} * fma_depth);  // In flight during the arithmetic.
    right.fetch(std::int64_t{step + 1} * fma_depth);
    if (step < steps.first) continue;

#pragma unroll
    for (int depth = 0; depth < fma_depth; ++depth) {
      sum of_row[owned], of_column[owned];
#pragma unroll
      for (int i = 0; i < owned; ++i) {
        of_row[i] = shared.slabs.left[buffer].at(depth, 4 * row_lane)[fma_owned(0, i)];
        of_column[i] = shared.slabs.right[buffer].at(depth, 4 * column_lane)[fma_owned(0, i)];
      }
#pragma unroll
      for (int i = 0; i < owned; ++i) {
#pragma unroll
        for (int j = 0; j < owned; ++j) sums[i][j] += of_row[i] * of_column[j];
      }
    }
  }

  block_sync();
#pragma unroll 1
  for (int patch = 0; patch < owned / 4; ++patch) {  // 64 rows at a time.
#pragma unroll
    for (int i = 0; i < owned; ++i) {
      if (i / 4 != patch) continue;
#pragma unroll
      for (int j = 0; j < owned; ++j)
        shared.staged.store(0, fma_owned(row_lane, i % 4), fma_owned(column_lane, j), sums[i][j]);
    }
    shared.staged.finish(common, {tile.batch, tile.row + fma_owned(0, 4 * patch), tile.column});
  }
}

bound_launch<product> plan_fma_loop(const product& shape, const product_method& method) {
  const auto packed = [&](auto access) {
    if (shape.has_windows()) return fma_product<packed_source<packed_access<float>, 64, true>>;
    return method.tile_rows == 64 ? fma_product<packed_source<packed_access<float>, 64>>
                                  : fma_product<packed_source<typename decltype(access)::type, 128>>;
  };
  const auto general =
      shape.sums_integers() ? fma_product<general_source<integer_sum>> : fma_product<general_source<float>>;
  const tile_order tiles(shape, method.tile_rows, method.tile_columns);
  return {clusters_along_yz(tiles.count(), method.splits).with(block(fma_threads)),
          method.loop == main_loop::packed_fma ? with_packed_access(shape.left.values.type, packed) : general,
          [=](const product& problem) {
            return fma_problem{problem, tiles, follows_k(problem.left), follows_k(problem.right)};
          }};
}

}  // namespace gantry::detail
