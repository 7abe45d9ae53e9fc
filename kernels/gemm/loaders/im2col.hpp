// The im2col matrix of an implicit GEMM, which is never stored. It has a row for each window of a batch of images, and
// a column for each channel of each tap. A loader asks where a pack of it lies, and gets zeros for the padding.
#pragma once

#include "kernels/core/division.hpp"

namespace gantry::detail {

/// A coordinate along each of three spatial axes, with the outermost first.
using point = std::array<int, 3>;

/// Windows and columns are each fewer than 2^30. Channels are contiguous, and every stride is whole packs.
struct im2col_view {
  int images = 0;
  point extents{};
  std::int64_t image_stride = 0;
  std::array<std::int64_t, 3> pixel_strides{};

  point counts{}, origin{}, strides{};  ///< Window i of an axis starts at origin + i stride.
  point kernel{}, dilations{};
  int channels = 0, groups = 0;  ///< Each group has that many channels, and is one batch of the GEMM.
  int tap_width = 0;             ///< The columns for each tap. Those past `channels` are zeros.

  divisor by_count[3], by_kernel[3], by_tap_width;

  struct corner {
    int image;
    point at;
  };

  struct tap {
    int channel;
    point from_corner;
  };

  struct place {
    bool exists;
    std::int64_t offset;
  };

  [[nodiscard]] __device__ __forceinline__ corner corner_of(std::uint32_t window) const {
    corner found;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      found.at[axis] = origin[axis] + static_cast<int>(window % by_count[axis]) * strides[axis];
      window = window / by_count[axis];
    }
    found.image = static_cast<int>(window);
    return found;
  }

  /// Past the last column, this returns a channel that does not exist.
  [[nodiscard]] __device__ __forceinline__ tap tap_of(std::uint32_t column) const {
    tap found;
    std::uint32_t index = column / by_tap_width;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      found.from_corner[axis] = static_cast<int>(index % by_kernel[axis]) * dilations[axis];
      index = index / by_kernel[axis];
    }
    found.channel = index == 0 ? static_cast<int>(column % by_tap_width) : channels * groups;
    return found;
  }

  [[nodiscard]] __device__ __forceinline__ place place_of(const corner& window, const tap& column) const {
    place found{window.image < images && column.channel < channels, window.image * image_stride + column.channel};
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const int coordinate = window.at[axis] + column.from_corner[axis];
      found.exists &= static_cast<unsigned>(coordinate) < static_cast<unsigned>(extents[axis]);
      found.offset += coordinate * pixel_strides[axis];
    }
    return found;
  }

  /// Returns how far the last window's corner lies past the image's last pixel.
  [[nodiscard]] constexpr int overhang(int axis) const {
    return origin[axis] + (counts[axis] - 1) * strides[axis] - (extents[axis] - 1);
  }

  [[nodiscard]] constexpr bool has_depth() const {
    return extents[0] > 1 || counts[0] > 1 || kernel[0] > 1 || origin[0] != 0;
  }
};

}  // namespace gantry::detail
