// Convolutions on Hopper whose outputs each meet few channels.
//
// An implicit GEMM fetches each pixel once for every tap, and with 64 channels L2 cannot keep up. Here a tile is 8 by 8
// windows. TMA fetches the pixels that they meet, which are the tile and its halo, just once. wgmma takes its rows in
// groups of 8 at any distance, so each tap's operand is that same rectangle, seen from another corner. At a stride of
// 2, the even columns make one rectangle and the odd ones another.
//
// A block takes a box of 64 outputs. Small groups lie on the diagonal of its weights, and read the same box of inputs.
#pragma once

#include "kernels/dnn/conv/problem.hpp"

namespace gantry::detail::halo {

inline constexpr int side = 8;
inline constexpr int box_channels = 64, pixel_bytes = 2 * box_channels;

class tiling {
 public:
  struct corner {
    int column, row, image;
  };

  explicit tiling(const convolution& shape)
      : rectangles(shape.over.strides[2]),
        width(side + reach(shape.over, 2) / rectangles),
        height((side - 1) * shape.over.strides[1] + reach(shape.over, 1) + 1),
        rectangle_rows(static_cast<int>(round_up(width * height, 8))),
        across_(divide_up(shape.over.counts[2], side)),
        down_(divide_up(shape.over.counts[1], side)),
        count_(static_cast<int>(shape.output.batches * across_.value() * down_.value())) {}

  /// Whether its windows can be cut into such tiles.
  static bool suits(const convolution& shape) {
    constexpr int farthest = 12;
    const windows& over = shape.over;
    return shape.is_flat_and_numbered() && std::max(over.strides[1], over.strides[2]) <= 2 &&
           std::max(reach(over, 1), reach(over, 2)) <= farthest;
  }

  [[nodiscard]] constexpr int count() const { return count_; }
  [[nodiscard]] constexpr corner corner_of(std::uint32_t tile) const {
    const std::uint32_t row = tile / across_;
    return {side * static_cast<int>(tile % across_), side * static_cast<int>(row % down_),
            static_cast<int>(row / down_)};
  }

  [[nodiscard]] constexpr int loaded_bytes() const { return rectangles * width * height * pixel_bytes; }
  [[nodiscard]] constexpr int stage_bytes() const { return rectangles * rectangle_rows * pixel_bytes; }

  /// Returns the row of a stage that holds the pixel at that distance to the right of the first.
  [[nodiscard]] constexpr int row_of(int across) const {
    return (across & (rectangles - 1)) * rectangle_rows + (across >> (rectangles - 1));
  }

  int rectangles, width, height;
  int rectangle_rows;  ///< Its pixels, up to a whole period of the swizzle.

 private:
  static int reach(const windows& over, int axis) { return (over.kernel.at(axis) - 1) * over.dilations.at(axis); }

  divisor across_, down_;
  int count_;
};

inline constexpr int convolving_warpgroups = 2, convolving_fixed_bytes = 33 << 10;

/// The forward's shared memory holds the outputs on their way, a box of weights for each tap, and each warpgroup's
/// stages.
inline std::int64_t convolving_bytes(const convolution& shape, int stages) {
  return convolving_fixed_bytes + shape.taps() * box_channels * pixel_bytes +
         convolving_warpgroups * stages * tiling(shape).stage_bytes();
}

/// The correlation has a warpgroup for each column of taps, whose sums fill its registers.
inline constexpr int correlated_rows = 3, most_correlated_columns = 3;

// Both take images that are whole packs. The first takes a gather whose inputs or outputs are contiguous in the
// weights.
bound_launch<convolution> plan_convolution(const convolution& shape);
direct_correlation plan_correlation(const convolution& shape);

}  // namespace gantry::detail::halo
