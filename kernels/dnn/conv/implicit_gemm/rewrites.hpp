// A GEMM is quick when its taps and its outputs each fill a tile's side. Each rewrite here turns a convolution with too
// few channels for that into one with more, and adds the steps that arrange its operands.
#pragma once

#include "kernels/dnn/conv/steps.hpp"

namespace gantry::detail {

/// The type in which an implicit GEMM multiplies. f32 stands in for mixed types, and for 16-bit ones on a device
/// without matrix cores.
data_type multiplied_type(const arch_traits& arch, const convolution& shape);

/// Returns how many neighbouring groups had best be one, whose weights are then zeros but for blocks on the diagonal.
std::int64_t groups_to_merge(const arch_traits& arch, const convolution& shape);

placed_convolution with_merged_groups(const arch_traits& arch, placed_convolution part, std::int64_t merged,
                                      convolution_steps& steps);

/// Whether a gather or a correlation has so few inputs, such as a picture's three, that the next rewrite pays.
bool should_fold_taps(const arch_traits& arch, const convolution& shape);

/// Copies the input so that a pixel holds a whole column of a window. Each window of a plane is then contiguous, and
/// passes for the channels of one tap. That gives the same sums in far fewer and fuller steps.
placed_convolution with_taps_as_channels(const arch_traits& arch, placed_convolution part, convolution_steps& steps);

/// Returns where the weights of `original` lie among those of what that rewrite made of it.
filter unfolded_weights(filter folded, const convolution& original, std::int64_t folded_channels);

/// Whether a scatter has so few outputs, or so many phases, that the next rewrite pays.
bool should_merge_phases(const convolution& shape);

/// Returns a gather into the workspace that computes all phases at once, as phase_sums describes.
placed_convolution with_phases_as_channels(const arch_traits& arch, const placed_convolution& whole,
                                           convolution_steps& steps);

/// The phases of a scatter, as gathers that each take some taps of the same windows.
struct listed_phases {
  windows over;
  image first;  ///< The output's pixels in the first phase.
  tap_lists taps{};
};

/// There are none unless the phases are alike in size, and each has a tap.
std::optional<listed_phases> list_phases(const convolution& shape);

/// A correlation reads its input once for each tap. If the output has far fewer channels, and the strides are 1, this
/// returns the same sums with the two images swapped.
std::optional<placed_convolution> with_windows_on_output(const convolution& shape);

}  // namespace gantry::detail
