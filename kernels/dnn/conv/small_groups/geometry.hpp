// What the kernels for convolutions in small groups share. They take flat images.
//
// A bundle is the channels of one slab: 32 of 16 bits, or 16 of f32. It is whole groups, or else holds the only one.
// The grid's x are the bundles, and its y share out the windows.
#pragma once

#include "kernels/dnn/conv/small_groups/kernels.hpp"

namespace gantry::detail::small_groups {

constexpr int resident_blocks = 2;
constexpr int most_taps = 25;  ///< Their weights take up to 50 KiB.

struct geometry {
  std::uint32_t windows;
  divisor width, height, kernel_width, group_inputs, group_outputs;

  explicit geometry(const convolution& shape)
      : windows(static_cast<std::uint32_t>(shape.output.batches * volume_of(shape.output.extents))),
        width(shape.output.extents[2]),
        height(shape.output.extents[1]),
        kernel_width(shape.over.kernel[2]),
        group_inputs(shape.group_inputs()),
        group_outputs(shape.group_outputs()) {}

  [[nodiscard]] constexpr image_place place_of(std::uint32_t window, std::uint32_t channel) const {
    const std::uint32_t row = window / width;
    return {
        window < windows, row / height, channel, {0, static_cast<int>(row % height), static_cast<int>(window % width)}};
  }

  [[nodiscard]] constexpr point tap_at(std::uint32_t index) const {
    return {0, static_cast<int>(index / kernel_width), static_cast<int>(index % kernel_width)};
  }
};

inline std::int64_t bundle_channels(const convolution& shape) { return std::int64_t{4} * shape.input.type.per_pack(); }

/// On an H100, an implicit GEMM is faster for a lone group that fills less of its bundle.
inline bool suits_bundles(const convolution& shape) {
  const std::int64_t inputs = shape.input.channels, outputs = shape.output.channels, channels = bundle_channels(shape);
  if (!shape.is_flat_and_numbered() || shape.taps() > most_taps) return false;
  if (shape.groups > 1) return inputs == outputs && inputs % channels == 0 && channels % shape.group_inputs() == 0;
  const std::int64_t least_inputs = shape.taps() > 9 ? channels / 2 + 1 : channels / 4;
  return shape.taps() > 1 && inputs >= least_inputs && std::max(inputs, outputs) <= channels;
}

}  // namespace gantry::detail::small_groups
