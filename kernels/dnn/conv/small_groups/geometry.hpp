// What the kernels for convolutions in small groups share. They take flat images.
//
// A bundle is the channels of one slab: 32 of 16 bits, or 16 of f32. It is whole groups, or else holds the only one.
// The grid's x are the bundles, and its y share out the windows.
#pragma once

#include "kernels/dnn/conv/small_groups/kernels.hpp"

namespace gantry::detail::small_groups {

constexpr int resident_blocks = 2;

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

inline bool has_whole_bundles(const convolution& shape) {
  return shape.groups > 1 && shape.input.channels == shape.output.channels &&
         shape.input.channels % bundle_channels(shape) == 0 && bundle_channels(shape) % shape.group_inputs() == 0;
}

}  // namespace gantry::detail::small_groups
