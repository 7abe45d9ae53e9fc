// What TMA can load for a GEMM, and how that shapes its steps along K. The planner and the kernel both ask.
#pragma once

#include <numeric>

#include "kernels/gemm/heuristics/config.hpp"

namespace gantry::detail::sm90 {

/// A tensor map has one axis for all the batch axes. It steps by the largest stride that divides each of theirs.
struct batch_axis {
  std::int64_t stride = 0, extent = 1;
  matrix_view coordinates;  ///< Its offset_of() gives a batch's place on the axis.

  batch_axis(const batch_shape& batches, const matrix_view& view) {
    for (const std::int64_t each : view.batch_strides) stride = std::gcd(stride, each);
    for (int axis = 0; axis < batches.rank && stride != 0; ++axis) {
      coordinates.batch_strides[axis] = view.batch_strides[axis] / stride;
      extent += coordinates.batch_strides[axis] * (batches.extents[axis] - 1);
    }
  }

  [[nodiscard]] bool fits() const { return stride < std::int64_t{1} << 37 && extent <= 1 << 30; }
};

/// wgmma transposes only 16-bit elements. f32 may still lie across K, since the warps can turn it: on the left, or on
/// both sides.
inline bool is_turned(const gemm_operand& operand) {
  return operand.values.type == data_type::f32 && arrangement_of(operand) == arrangement::across_k;
}

/// TMA walks a box of pixels, and adds a tap's offset to each. Its fields for those are 8 bits wide with two spatial
/// axes and 5 with three. A tap must be whole rows of 128 bytes, and TMA has zeros only past the last group's
/// channels.
inline bool can_fetch(const im2col_view& windows, element_type type) {
  const int reach = windows.has_depth() ? 16 : 128;
  const auto is_near = [&](int distance) { return distance >= -reach && distance < reach; };
  for (int axis = 0; axis < 3; ++axis) {
    const int last_tap = (windows.kernel.at(axis) - 1) * windows.dilations.at(axis);
    if (!is_near(windows.origin.at(axis)) || !is_near(windows.overhang(axis)) || last_tap >= 2 * reach) return false;
    if (windows.strides.at(axis) > 8 || windows.pixel_strides.at(axis) >= std::int64_t{1} << 37) return false;
  }
  return bytes_of(type, windows.tap_width) % 128 == 0 && windows.image_stride < std::int64_t{1} << 37 &&
         (windows.groups == 1 || windows.channels == windows.tap_width);
}

/// If the windows lie along K, the loader takes each tap as whole box rows of 128 bytes, which makes K longer. TMA pads
/// both operands with zeros. The other operand's tensor map then has an axis for the taps, in place of the one for the
/// batches.
inline gemm_description in_whole_box_rows(gemm_description shape) {
  const gemm_operand& windowed = shape.is_windowed(shape.left) ? shape.left : shape.right;
  if (!shape.has_windows() || arrangement_of(windowed) != arrangement::along_k) return shape;
  im2col_view& windows = shape.im2col;
  const std::int64_t taps = shape.k / windows.channels;
  windows.tap_width = static_cast<int>(round_up(windows.channels, 8 * windowed.values.type.per_pack()));
  windows.by_tap_width = divisor(windows.tap_width);
  shape.k = taps * windows.tap_width;
  return shape;
}

/// Returns the steps along K that one output takes. A step is 128 bytes of each row.
inline std::int64_t steps_of(const gemm_description& shape) {
  return divide_up(bytes_of(shape.left.values.type, in_whole_box_rows(shape).depth()), 128);
}

/// Whether TMA has to fill much of an operand's boxes with zeros, at which it is slow.
inline bool has_ragged_boxes(const gemm_description& shape, const gemm_operand& operand) {
  return arrangement_of(operand) == arrangement::across_k && !shape.is_windowed(operand) && operand.rows < 256 &&
         bytes_of(operand.values.type, operand.rows) % 128 != 0;
}

}  // namespace gantry::detail::sm90
