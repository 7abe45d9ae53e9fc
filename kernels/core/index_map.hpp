#pragma once

#include <gantry/core/tensor.hpp>

namespace gantry::detail {

/// Maps a flat index over several axes of a tensor to an offset in elements. Axes that follow one another in memory are
/// merged, so a dense tensor costs one multiplication.
struct index_map {
  int rank = 1;
  std::int64_t extents[max_rank] = {1};  ///< The fastest axis comes first.
  std::int64_t strides[max_rank] = {0};

  /// Adds an axis that varies more slowly than those so far.
  constexpr void add_outer(std::int64_t extent, std::int64_t stride) {
    const int last = rank - 1;
    if (extent == 1) return;
    if (extents[last] != 1 && stride == extents[last] * strides[last]) {
      extents[last] *= extent;
      return;
    }
    const int axis = extents[last] == 1 ? last : rank++;
    extents[axis] = extent;
    strides[axis] = stride;
  }

  [[nodiscard]] constexpr bool is_dense() const { return rank == 1 && strides[0] == 1; }

  [[nodiscard]] __host__ __device__ std::int64_t offset(std::int64_t index) const {
    std::int64_t sum = 0;
    int axis = 0;
#pragma unroll 1
    for (; axis < rank - 1; ++axis) {
      const std::int64_t outer = index / extents[axis];
      sum += (index - outer * extents[axis]) * strides[axis];
      index = outer;
    }
    return sum + index * strides[axis];
  }
};

}  // namespace gantry::detail
