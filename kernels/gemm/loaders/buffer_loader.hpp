// Where the MFMA loop finds an operand that lies along K. A source has a `buffer`, and `offsets(step)`, which gives a
// function from the pass to the offset of this thread's pack.
#pragma once

#include "kernels/arch/cdna/tile_copy.hpp"
#include "kernels/gemm/heuristics/mfma_tiles.hpp"

namespace gantry::detail::cdna {

__device__ __forceinline__ const std::byte* start_of(const gemm_description& problem, const gemm_operand& operand,
                                                     std::uint32_t batch, std::int64_t row) {
  const std::int64_t first = operand.values.offset_of(problem.batches, batch) + row * operand.values.row_stride;
  return static_cast<const std::byte*>(operand.values.data) + bytes_of(operand.values.type, first);
}

/// The buffer ends with the tile's last row.
template <int Rows>
class strided_source {
 public:
  __device__ strided_source(const gemm_description& problem, const gemm_operand& operand, std::uint32_t batch,
                            std::int64_t first_row)
      : row_stride_(operand.rows > 1 ? bytes_of(operand.values.type, operand.values.row_stride) : 0),
        length_(round_up(bytes_of(operand.values.type, problem.k), 16)),
        buffer(start_of(problem, operand, batch, first_row),
               (min(operand.rows - first_row, std::int64_t{Rows}) - 1) * row_stride_ + length_) {}

  [[nodiscard]] __device__ __forceinline__ auto offsets(int step) const {
    const std::uint32_t in_row = step * row_bytes + 16 * tile_copy<1>::chunk();
    const std::uint32_t first =
        in_row < length_ ? tile_copy<1>::row() * row_stride_ + in_row : bounded_buffer::most_bytes;
    return [first, this](int pass) { return first + pass * rows_per_pass * row_stride_; };
  }

 private:
  std::uint32_t row_stride_, length_;  ///< In bytes.

 public:
  bounded_buffer buffer;
};

/// Each row is a window of 16-bit images. Its offset and the taps that lie inside the image are worked out once, so
/// that a step costs a few instructions for each row.
template <int Rows>
class window_source {
 public:
  __device__ window_source(const gemm_description& problem, const gemm_operand& operand, std::uint32_t batch,
                           std::int64_t first_row)
      : buffer(start_of(problem, operand, batch, 0), bounded_buffer::most_bytes), windows_(problem.im2col) {
#pragma unroll
    for (int pass = 0; pass < Rows / rows_per_pass; ++pass) {
      const auto [image, at] = windows_.corner_of(first_row + pass * rows_per_pass + tile_copy<1>::row());
      corners_[pass] = 2 * static_cast<std::uint32_t>(image * windows_.image_stride) + bytes_to(at);
      inside_[pass] = 0;
#pragma unroll
      for (int axis = 0; axis < 3; ++axis) {
        const auto below = [](int end) { return (1u << std::clamp(end, 0, most_window_reach)) - 1; };
        inside_[pass] |= (below(windows_.extents[axis] - at[axis]) & ~below(-at[axis])) << axis * most_window_reach;
      }
      if (image >= windows_.images) inside_[pass] = 0;
    }
  }

  [[nodiscard]] __device__ __forceinline__ auto offsets(int step) const {
    const auto [channel, tap] = windows_.tap_of(8 * (step * row_packs + tile_copy<1>::chunk()));
    std::uint32_t needed = channel < windows_.channels ? 0 : ~0u;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) needed |= 1u << (axis * most_window_reach + tap[axis]);
    return [needed, from_corner = 2 * channel + bytes_to(tap), this](int pass) {
      return (needed & ~inside_[pass]) == 0 ? corners_[pass] + from_corner : bounded_buffer::most_bytes;
    };
  }

  bounded_buffer buffer;

 private:
  /// A corner in the padding may wrap around. Adding a tap that lies inside undoes that.
  [[nodiscard]] __device__ std::uint32_t bytes_to(const point& pixel) const {
    std::uint32_t bytes = 0;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis)
      bytes += 2 * static_cast<std::uint32_t>(windows_.pixel_strides[axis]) * pixel[axis];
    return bytes;
  }

  const im2col_view& windows_;
  std::uint32_t corners_[Rows / rows_per_pass];
  std::uint32_t inside_[Rows / rows_per_pass];  ///< For each axis, a bit for each distance from the corner.
};

}  // namespace gantry::detail::cdna
