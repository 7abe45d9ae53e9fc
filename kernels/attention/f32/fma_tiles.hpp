// Attention's products on plain multiply-adds, for heads of any width on any device.
//
// A block owns 64 rows and meets 64 others at a time, which pass through shared memory in strips of 64 columns. A
// thread has 4 by 4 of each result, so that it loads one float for every two multiply-adds.
#pragma once

#include "kernels/arch/common/residency.hpp"
#include "kernels/arch/common/shuffle.hpp"
#include "kernels/attention/problem.hpp"
#include "kernels/core/run_place.hpp"

namespace gantry::detail {

template <int Columns>
struct fma_tiles {
  static constexpr int threads = 256, side = 64, step = side, rows = 4, lanes = 16, together = 1, spacing = lanes;
  static constexpr int values = rows * side / lanes;  ///< A thread's share of 64 by 64.
  static constexpr int most_columns = Columns;
  static constexpr int resident_forward = resident_large_blocks,
                       resident_backward = Columns <= side ? resident_large_blocks : 1;
  using scores = float[values];
  using sums = float[values * Columns / side];

  constexpr explicit fma_tiles(const attention& /*problem*/) {}
  static constexpr std::int64_t shared_bytes(int /*slots*/) { return 0; }  ///< Its own are static.

  __device__ static constexpr int held_row(int value) { return value % rows; }
  __device__ static constexpr int value_at(int row, int i) { return i * rows + row; }
  // The lanes of two groups of rows alternate. NVIDIA then serves both operands' packs from shared memory in two
  // passes, where 16 neighbouring lanes with different packs would take four.
  __device__ static int lane() { return static_cast<int>(threadIdx.x / 2 % lanes); }
  __device__ static int row_of(int held) {
    return static_cast<int>(threadIdx.x / 32 * 2 + threadIdx.x % 2) * rows + held;
  }
  __device__ static int column_of(int value) { return lane() + value / rows * lanes; }

  template <class Merge>
  __device__ __forceinline__ static float across_row(float value, Merge merge) {
#pragma unroll
    for (int distance = 2; distance <= lanes; distance *= 2) value = merge(value, exchange(value, distance));
    return value;
  }

  // Each product loads the rows that it needs.
  template <class Rows>
  __device__ static Rows hold(int /*slot*/, const Rows& own) {
    return own;
  }
  template <class Rows>
  __device__ static std::array<Rows, 2> meet(const Rows& first, const Rows& second) {
    return {first, second};
  }
  __device__ static void finish_copies() {}

  /// A thread loads two of the rows.
  struct source {
    const matrix_view& view;
    int columns, count;
    std::array<std::int64_t, 2> starts;

    template <class Rows>
    __device__ __forceinline__ source(const Rows& of)
        : view(of.view),
          columns(of.columns),
          count(of.count),
          starts{of.start_of(loaded_row(0)), of.start_of(loaded_row(1))} {}
  };

  __device__ __forceinline__ static void multiply(scores& products, const source& own, const source& other) {
    for (float& each : products) each = 0;
#pragma unroll 1
    for (int first = 0; first < own.columns; first += side) {
      const auto of_own = load(own, first), of_other = load(other, first);
      block_sync();
      keep(strips()[0], own, of_own);
      keep(strips()[1], other, of_other);
      block_sync();
#pragma unroll 2
      for (int quad = 0; 4 * quad < min(own.columns - first, side); ++quad) {
        const auto left = run_of<fragment<4>, rows>([&](int i) { return read(strips()[0][row_of(i)][quad]); });
        const auto right =
            run_of<fragment<4>, rows>([&](int i) { return read(strips()[1][column_of(i * rows)][quad]); });
#pragma unroll
        for (int i = 0; i < 4 * values; ++i)
          products[i % values] += left[i % rows][i / values] * right[i % values / rows][i / values];
      }
    }
  }

  __device__ __forceinline__ static void accumulate(sums& totals, const scores& weights, const source& other,
                                                    int first_column) {
#pragma unroll
    for (int strip = 0; strip < Columns / side; ++strip) {
      if (strip > 0 && first_column + strip * side >= other.columns) break;
      const auto loaded = load(other, first_column + strip * side);
      block_sync();
#pragma unroll
      for (int i = 0; i < values && strip == 0; ++i)
        strips()[0][row_of(held_row(i))][column_of(i) / 4].words[column_of(i) % 4] = __float_as_uint(weights[i]);
      keep(strips()[1], other, loaded);
      block_sync();

      float of_tile[values] = {};  // So the running sums round once for each tile, and not once for each row.
#pragma unroll 2
      for (int quad = 0; 4 * quad < min(other.count, side); ++quad) {
        const auto left = run_of<fragment<4>, rows>([&](int i) { return read(strips()[0][row_of(i)][quad]); });
        const auto right = run_of<fragment<4>, 4>([&](int i) { return read(strips()[1][4 * quad + i][lane()]); });
#pragma unroll
        for (int i = 0; i < 4 * values; ++i)
          of_tile[i % values] += left[i % rows][i / values] * right[i / values][i % values / rows];
      }
#pragma unroll
      for (int i = 0; i < values; ++i) totals[strip * values + i] += of_tile[i];
    }
  }

  template <class OutputOf>
  __device__ __forceinline__ static void store(const sums& totals, int row, const matrix_view& to, std::int64_t start,
                                               int first_column, int columns, OutputOf output_of) {
#pragma unroll
    for (int strip = 0; strip < Columns / side; ++strip) {
      const int column = first_column + strip * side + 4 * lane();
      const auto outputs = run_of<float, 4>([&](int e) { return output_of(totals[value_at(row, 4 * strip + e)]); });
      store_codes(to.data, to.type, start + column * to.column_stride, to.column_stride, columns - column,
                  narrow_working(to.type, outputs));
    }
  }

 private:
  using strip = pack[side][side / 4 + 1];  ///< The padding keeps a column's packs in different banks.

  __device__ static strip* strips() {
    __shared__ strip both[2];
    return both;
  }

  __device__ static int loaded_row(int i) { return static_cast<int>(threadIdx.x / 8) + i * threads / 8; }
  __device__ __forceinline__ static fragment<4> read(const pack& kept) {
    return vectorized_access<float>::widen(load_pack(&kept));
  }

  __device__ __forceinline__ static std::array<loaded_run, 2> load(const source& from, int first_column) {
    const int column = first_column + static_cast<int>(threadIdx.x % 8) * run_size;
    return run_of<loaded_run, 2>([&](int i) {
      return run_place(from.view.data, from.view.type, from.starts[i] + column * from.view.column_stride,
                       from.view.column_stride, loaded_row(i) < from.count ? present_from(column, from.columns) : 0)
          .load();
    });
  }

  __device__ __forceinline__ static void keep(strip& in, const source& from, const std::array<loaded_run, 2>& loaded) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const auto halves = std::bit_cast<std::array<pack, 2>>(values_of(from.view.type, loaded[i]));
      in[loaded_row(i)][threadIdx.x % 8 * 2] = halves[0];
      in[loaded_row(i)][threadIdx.x % 8 * 2 + 1] = halves[1];
    }
  }
};

}  // namespace gantry::detail
