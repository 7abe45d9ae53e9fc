// How windows slide over an image.
#pragma once

#include <gantry/dnn/pool.hpp>

#include "kernels/dnn/image/image.hpp"

namespace gantry::detail {

struct windows {
  point kernel{}, strides{}, dilations{}, pads_begin{}, pads_end{};
  point counts{};  ///< The count of windows along each axis.

  windows() = default;

  /// Takes the attributes of a pooling or a convolution. One of the next two functions then settles the pads and the
  /// counts.
  template <class Attributes>
  windows(const tensor_checks& require, const dimensions& taps, const Attributes& given, int rank)
      : kernel(checked_point(require, "kernel", taps, rank, 1, 1)),
        strides(checked_point(require, "strides", given.strides, rank, 1, 1)),
        dilations(checked_point(require, "dilations", given.dilations, rank, 1, 1)),
        pads_begin(checked_point(require, "pads_begin", given.pads_begin, rank, 0, 0)),
        pads_end(checked_point(require, "pads_end", given.pads_end, rank, 0, 0)) {
    if (taps.size() == 0) require.refuse("kernel is missing; give a number for each spatial axis");
    require.choice("auto_pad", given.auto_pad, {"none", "valid", "same_upper", "same_lower"});
  }

  /// Counts the windows that fit an image.
  void slide_over(const tensor_checks& require, const image& src, dnn::padding_rule auto_pad,
                  dnn::window_rounding rounding = dnn::window_rounding::floor);

  /// This is for a transposed convolution, which has a window for each element of `src`. Returns the extents that they
  /// cover.
  point spread_from(const tensor_checks& require, const image& src, dnn::padding_rule auto_pad,
                    const point& output_padding);

  /// Where a window's tap lies in the image. It may be outside.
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

 private:
  [[nodiscard]] std::int64_t reach(int axis) const {
    return std::int64_t{kernel.at(axis) - 1} * dilations.at(axis) + 1;
  }

  /// `for_same` is the sum of both pads under same_upper and same_lower.
  void settle_pads(const tensor_checks& require, int axis, dnn::padding_rule auto_pad, std::int64_t for_same);
};

}  // namespace gantry::detail
