// The tiles and the limits of the MFMA loop, which its kernel and the planner share.
#pragma once

#include "kernels/arch/cdna/lds_layout.hpp"
#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/gemm/description.hpp"

namespace gantry::detail::cdna {

/// Tiles are square. Two small ones fit a compute unit, or one large one.
inline constexpr int small_tile = 128, large_tile = 256;

/// The pixels that a window may span along an axis.
inline constexpr int most_window_reach = 10;

/// The elements of K in one step.
constexpr int step_depth(const gemm_description& shape) { return row_packs * shape.left.values.type.per_pack(); }

/// Whether a buffer's offsets of 31 bits reach all of a tile's rows, or all of the images.
inline bool fits_buffers(const gemm_description& shape) {
  constexpr std::int64_t most = (std::int64_t{1} << 30) - large_tile * row_bytes;  // In elements of up to 2 bytes.
  const auto fits = [&](const gemm_operand& operand) {
    return shape.k <= most && (operand.rows == 1 || operand.values.row_stride <= (most - shape.k) / large_tile);
  };
  if (!shape.has_windows()) return fits(shape.left) && fits(shape.right);

  const im2col_view& windows = shape.im2col;
  bool can_reach = shape.is_windowed(shape.left) && shape.left.values.type.bits == 16 && windows.image_stride >= 0;
  std::int64_t span = (windows.images - 1) * windows.image_stride + windows.channels;
  for (int axis = 0; axis < 3; ++axis) {
    can_reach &= windows.pixel_strides.at(axis) >= 0 &&
                 std::int64_t{windows.kernel.at(axis) - 1} * windows.dilations.at(axis) < most_window_reach;
    span += (windows.extents.at(axis) - 1) * windows.pixel_strides.at(axis);
  }
  return can_reach && span <= most && fits(shape.right);
}

}  // namespace gantry::detail::cdna
