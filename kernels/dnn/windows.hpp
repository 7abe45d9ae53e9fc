// How windows slide over an image.
#pragma once

#include <gantry/dnn/pool.hpp>

#include "kernels/dnn/image.hpp"

namespace gantry::detail {

struct windows {
  point kernel, strides, dilations, pads_begin, pads_end;
  point counts{};  ///< The output's extents.

  windows(const tensor_checks& require, const dnn::pool_attributes& given, const image& src);

  /// Where a window's tap lies in src. It may be outside.
  [[nodiscard]] constexpr int coordinate(int axis, int window, int tap) const {
    return window * strides[axis] - pads_begin[axis] + tap * dilations[axis];
  }

  struct tap_range {
    int first, end;
  };

  /// The taps of a window that lie from `low` up to `high`.
  [[nodiscard]] constexpr tap_range taps_within(int axis, int window, int low, int high) const {
    const auto taps_before = [&](int limit) {
      const int distance = std::max(limit - coordinate(axis, window, 0), 0), step = dilations[axis];
      return std::min(step == 1 ? distance : (distance + step - 1) / step, kernel[axis]);
    };
    return {taps_before(low), taps_before(high)};
  }
};

}  // namespace gantry::detail
