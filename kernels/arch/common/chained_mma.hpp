// Chains two matrix products, so that the sums of the first become an operand of the second without leaving their lane.
//
// A lane holds parts of Core::packs rows of an operand. With mma.sync, the left operand's rows are also the rows of the
// lane's sums. With MFMA that is true of the right operand, so the two operands trade places, and the sums come out in
// another order along K.
#pragma once

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/arch/common/matrix_cores.hpp"
#include "kernels/arch/common/shuffle.hpp"

namespace gantry::detail {

/// This covers 16 rows. A lane's values are numbered consecutively from one group of 16 columns to the next.
template <class Core>
struct chained_mma {
  static constexpr int rows = Core::packs, per_16_columns = 256 / Core::lanes;
  static constexpr bool is_swapped = Core::lanes == 64;
  /// A lane has `together` neighbouring columns in each `spacing`.
  static constexpr int together = is_swapped ? 4 : 2, spacing = 4 * together;

  __device__ static constexpr int held_row(int value) { return is_swapped ? 0 : value / 2 % 2; }
  __device__ static constexpr int value_at(int row, int i) { return is_swapped ? i : i / 2 * 4 + 2 * row + i % 2; }

  __device__ static int column_of(int value) {
    const sum_position at = Core::position_of(value % per_16_columns);
    return value / per_16_columns * 16 + (is_swapped ? at.row : at.column);
  }

  /// Merges a value over the lanes that share a row.
  template <class Merge>
  __device__ __forceinline__ static float across_row(float value, Merge merge) {
    value = merge(value, exchange(value, is_swapped ? 16 : 1));
    return merge(value, exchange(value, is_swapped ? 32 : 2));
  }

  /// Adds a product to the values of the 16 columns from `first_column` on.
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

  /// Rounds the 32 columns from `first_column` on, and returns them as the left operand of the next product.
  template <class T, std::size_t N>
  __device__ __forceinline__ static typename Core::slab as_slab(const float (&values)[N], int first_column = 0) {
    return run_of<pack, rows>([&](int row) {
      pack held;
#pragma unroll
      for (int w = 0; w < 4; ++w) {
        const int first = (first_column / 8 + w) * per_16_columns / 2 + 2 * row;
        held.words[w] = narrow_pair<T>(values[first], values[first + 1]);
      }
      return held;
    });
  }

  /// Numbers `Columns` columns anew, in such a way that a lane's values in a row become neighbours.
  template <int Columns>
  __device__ static int neighbourly_place_of(int column) {
    return column / together % 4 * (Columns / 4) + column / spacing * together + column % together;
  }

  /// Returns which of those 32 columns stands at this place along the slab's K.
  __device__ static int column_at(int depth) {
    return is_swapped ? depth % 8 / 4 * 16 + depth / 8 * 4 + depth % 4 : depth;
  }
};

}  // namespace gantry::detail
