// A scheduler tells a block which tile of the output it computes, and which steps along K. The schedulers here give
// each tile one cluster, which is the grid's x. Its blocks split K between them.
#pragma once

#include <gantry/launch/in_kernel.hpp>

#include "kernels/core/team.hpp"
#include "kernels/gemm/description.hpp"
#include "kernels/gemm/schedulers/tile_order.hpp"

namespace gantry::detail {

/// This block's share of the steps from `skipped` up to `steps`. The grid's x must be a power of two.
struct step_range {
  int first, end;

  __device__ explicit step_range(int steps, int skipped = 0) {
    const int share = (steps - skipped + static_cast<int>(gridDim.x) - 1) >> (__ffs(static_cast<int>(gridDim.x)) - 1);
    first = skipped + share * static_cast<int>(blockIdx.x);
    end = min(first + share, steps);
  }
};

class split_k_scheduler {
 public:
  split_k_scheduler(const gemm_problem& shape, int rows, int columns, int step_depth)
      : tiles_(shape, rows, columns),
        steps_(static_cast<int>(divide_up(shape.k, step_depth))),
        part_steps_(static_cast<int>(divide_up(shape.depth(), step_depth))) {}

  [[nodiscard]] config grid_of(int splits) const { return clusters_along_yz(tiles_.count(), splits); }

  [[nodiscard]] __device__ bool has_tile() const { return index_along_yz() < tiles_.count(); }
  [[nodiscard]] constexpr int tile_count() const { return tiles_.count(); }
  [[nodiscard]] __device__ tile_origin tile(std::int64_t index = index_along_yz()) const {
    return tiles_.origin_of(static_cast<int>(index));
  }
  [[nodiscard]] __device__ step_range steps(const gemm_problem& problem, tile_origin of) const {
    const int part = problem.part_of(of.batch);
    return step_range(min((part + 1) * part_steps_, steps_), part * part_steps_);
  }

 private:
  tile_order tiles_;
  int steps_, part_steps_;
};

/// Skips the tiles outside the output's triangle, and the steps in which a triangular operand has only zeros.
template <int Rows, int Columns, int StepDepth>
struct triangular_scheduler {
  __device__ static bool skips(const gemm_triangles& triangles, tile_origin tile) {
    return (triangles.written == triangle::upper && tile.row >= tile.column + Columns) ||
           (triangles.written == triangle::lower && tile.column >= tile.row + Rows);
  }

  __device__ __forceinline__ static step_range steps(const gemm_triangles& triangles, std::int64_t k,
                                                     tile_origin tile) {
    std::int64_t first = 0, end = k;
    const auto narrow_by = [&](triangle nonzero, std::int64_t row, int rows) {
      if (nonzero == triangle::upper) first = row;
      if (nonzero == triangle::lower) end = min(end, row + rows);
    };
    narrow_by(triangles.left, tile.row, Rows);
    narrow_by(triangles.right, tile.column, Columns);
    return step_range(static_cast<int>(divide_up(end, StepDepth)), static_cast<int>(first / StepDepth));
  }
};

}  // namespace gantry::detail
