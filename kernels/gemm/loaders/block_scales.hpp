#pragma once

#include "kernels/arch/common/predicated.hpp"
#include "kernels/gemm/wgmma_problem.hpp"

namespace gantry::detail::sm90 {

/// A lane's f32 scales of 8-bit floats, for one step: those of its two rows, and one for each 64 columns of the tile.
template <int Columns>
struct step_scales {
  std::array<float, 2> of_rows;
  std::array<float, Columns / 64> of_columns;

  /// Returns the scale of that value of an accumulator.
  __device__ float operator[](int value) const { return of_rows[value / 2 % 2] * of_columns[value / 32]; }
};

/// Loads them step by step. Past the end of K they are zeros.
class block_scale_loader {
 public:
  /// The tile's row is the warp's first.
  __device__ block_scale_loader(const wgmma_problem& problem, const block_tile& tile, int first_k)
      : problem_(problem), step_(first_k / gemm_block_scales::size), column_(tile.column) {
    const auto& [left, right] = problem.common.block_scales;
    const int row = min(tile.row + static_cast<int>(threadIdx.x % 32 / 4), problem.left().rows - 1);
    of_rows_ = static_cast<const float*>(left.data) + left.offset_of(problem.common.batches, tile.batch) +
               row * left.row_stride;
    of_columns_ = static_cast<const float*>(right.data) + right.offset_of(problem.common.batches, tile.batch);
    has_second_row_ = row + 8 < problem.left().rows;
  }

  template <int Columns>
  __device__ __forceinline__ step_scales<Columns> next() {
    const auto& [left, right] = problem_.common.block_scales;
    const bool exists = step_ < problem_.k_steps;
    const float *const of_rows = of_rows_ + step_ * left.column_stride, *const of_columns =
                                                                            of_columns_ + step_++ * right.column_stride;
    return {{load_if(exists, of_rows), load_if(exists && has_second_row_, of_rows + 8 * left.row_stride)},
            run_of<float, Columns / 64>([&](int i) {
              const int column = column_ + 64 * i;
              return load_if(exists && column < problem_.right().rows,
                             of_columns + column / gemm_block_scales::size * right.row_stride);
            })};
  }

 private:
  const wgmma_problem& problem_;
  int step_, column_;
  const float *of_rows_, *of_columns_;
  bool has_second_row_;
};

/// This stands in its place in the other GEMMs.
struct no_block_scales {
  __device__ explicit no_block_scales(const auto&... /*unused*/) {}

  template <int Columns>
  __device__ static auto next() {
    struct ones {
      __device__ float operator[](int /*value*/) const { return 1; }
    };
    return ones();
  }
};

}  // namespace gantry::detail::sm90
