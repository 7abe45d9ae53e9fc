// Products on a matrix core whose sums become an operand of the next one, without leaving their lane.
//
// A lane holds parts of Core::packs lines of an operand. With mma.sync those of the left operand are also the rows of
// its sums. With MFMA it is the right operand's, so the two trade places, and the sums come out in another order along
// k.
#pragma once

#include "kernels/core/codes.hpp"
#include "kernels/core/primitives/matrix_cores.hpp"
#include "kernels/core/primitives/shuffle.hpp"

namespace gantry::detail {

/// Of 16 rows. A lane's values are numbered on from one 16 columns to the next.
template <class Core>
struct chained_products {
  static constexpr int rows = Core::packs, per_16_columns = 256 / Core::lanes;
  static constexpr bool is_swapped = Core::lanes == 64;

  __device__ static constexpr int held_row(int value) { return is_swapped ? 0 : value / 2 % 2; }
  __device__ static constexpr int value_at(int row, int i) { return is_swapped ? i : i / 2 * 4 + 2 * row + i % 2; }

  __device__ static int column_of(int value) {
    const sum_position at = Core::position_of(value % per_16_columns);
    return value / per_16_columns * 16 + (is_swapped ? at.row : at.column);
  }

  /// Over the lanes that share a row.
  template <class Merge>
  __device__ __forceinline__ static float across_row(float value, Merge merge) {
    value = merge(value, exchange(value, is_swapped ? 16 : 1));
    return merge(value, exchange(value, is_swapped ? 32 : 2));
  }

  /// Into the values for those 16 columns.
  template <class T, std::size_t N>
  __device__ __forceinline__ static void multiply_add(float (&values)[N], int first_column,
                                                      const typename Core::slab& of_rows,
                                                      const typename Core::slab& of_columns) {
    float* const first = values + first_column / 16 * per_16_columns;
    auto sums = run_of<float, per_16_columns>([&](int i) { return first[i]; });
    Core::template multiply_add<data_type_of<T>, data_type_of<T>>(sums, is_swapped ? of_columns : of_rows,
                                                                  is_swapped ? of_rows : of_columns);
#pragma unroll
    for (int i = 0; i < per_16_columns; ++i) first[i] = sums[i];
  }

  /// 32 columns of values, rounded, as the rows of the next product.
  template <class T>
  __device__ __forceinline__ static typename Core::slab as_slab(const float (&values)[2 * per_16_columns]) {
    return run_of<pack, rows>([&](int row) {
      pack held;
#pragma unroll
      for (int w = 0; w < 4; ++w) {
        const int first = w * per_16_columns / 2 + 2 * row;
        held.words[w] = narrow_pair<T>(values[first], values[first + 1]);
      }
      return held;
    });
  }

  /// Which of those columns stands at this place along that slab's k.
  __device__ static int column_at(int depth) {
    return is_swapped ? depth % 8 / 4 * 16 + depth / 8 * 4 + depth % 4 : depth;
  }
};

}  // namespace gantry::detail
