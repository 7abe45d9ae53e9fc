// One operand's part of a stage of the wide loop.
//
// The loop is bound by its arithmetic, with issue slots to spare. So it copies element by element, which takes any
// strides and any alignment, and one kernel serves every transpose.
#pragma once

#include "kernels/core/codes.hpp"
#include "kernels/core/primitives/async_copy.hpp"
#include "kernels/core/primitives/wide_cores.hpp"
#include "kernels/product/wide_tiles.hpp"

namespace gantry::detail {

/// In memory the operand is runs: its lines where it lies along k, and else its places along k. A thread keeps its
/// place in a run, and takes one run in each pass of the block.
template <class T, wide_tile Tile, int Lines, int Threads>
class wide_stage {
 public:
  static constexpr int depth = Tile.depth(), elements = Tile.stage_elements(Lines);

  __device__ wide_stage(const product& problem, const product_operand& operand, std::uint32_t batch,
                        std::int64_t first_line)
      : problem_(problem),
        operand_(operand),
        is_along_k_(operand.values.column_stride == 1),
        lines_(static_cast<int>(min(operand.lines - first_line, std::int64_t{Lines}))),
        first_(operand.values.first_of(problem.batches, batch) + (first_line + own().line) * operand.values.row_stride +
               own().depth * operand.values.column_stride) {}

  /// Past the operand's edges it gets zeros.
  __device__ __forceinline__ void copy(T* stage, int step) const {
    const matrix_view& values = operand_.values;
    const std::int64_t first_k = std::int64_t{step} * depth;
    const int lines_left = lines_ - own().line;
    const int depths_left = static_cast<int>(min(problem_.k - first_k, std::int64_t{depth})) - own().depth;
    const int passes_inside = min(lines_left, depths_left) <= 0 ? 0
                              : is_along_k_                     ? (lines_left - 1) / lines_per_pass + 1
                                                                : (depths_left - 1) / depths_per_pass + 1;

    const T* from = static_cast<const T*>(values.data) + first_ + first_k * values.column_stride;
    const std::int64_t from_step =
        is_along_k_ ? lines_per_pass * values.row_stride : depths_per_pass * values.column_stride;
    T* to = stage + place_of(own());
    const int to_step = is_along_k_ ? place_of({lines_per_pass, 0}) : place_of({0, depths_per_pass});
#pragma unroll
    for (int pass = 0; pass < Lines * depth / Threads; ++pass, from += from_step, to += to_step) {
      start_element_copy(to, from, pass < passes_inside);
    }
  }

  /// A lane's N elements of the slab that starts at `corner`.
  template <std::size_t N, class PositionOf>
  __device__ __forceinline__ std::array<T, N> slab(const T* stage, slab_position corner, PositionOf position_of) const {
    return run_of<T, N>(
        [&](int i) { return conjugate_if(operand_.conjugates, stage[place_of(position_of(i)) + place_of(corner)]); });
  }

 private:
  static constexpr int lines_per_pass = Threads / depth, depths_per_pass = Threads / Lines;

  [[nodiscard]] __device__ slab_position own() const {
    const int thread = static_cast<int>(threadIdx.x % Threads);
    return is_along_k_ ? slab_position{thread / depth, thread % depth} : slab_position{thread % Lines, thread / Lines};
  }

  [[nodiscard]] __device__ int place_of(slab_position at) const {
    constexpr int along = Tile.stride_along_k(), across = Tile.stride_across_k(Lines);
    return at.line * (is_along_k_ ? along : 1) + at.depth * (is_along_k_ ? 1 : across);
  }

  const product& problem_;
  const product_operand& operand_;
  bool is_along_k_;
  int lines_;
  std::int64_t first_;  ///< Of this thread's first element.
};

}  // namespace gantry::detail
