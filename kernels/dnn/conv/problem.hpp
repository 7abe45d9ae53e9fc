// A convolution as the kernels see it. Convolution, ConvTranspose and their four gradients come down to three tasks.
#pragma once

#include <gantry/dnn/activation.hpp>

#include "kernels/dnn/image/windows.hpp"
#include "kernels/gemm/long_k.hpp"
#include "kernels/planning/planned_launch.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

enum class convolution_task {
  gather,     ///< Each output sums a window of the input.
  scatter,    ///< Each input adds to a window of the output.
  correlate,  ///< The gradient of a gather's weights. It reads both images, and writes the weights.
};

/// Each phase takes one launch or more. With more phases than this, they become channels of one GEMM.
inline constexpr int most_phases = 64;

struct filter {
  void* data = nullptr;
  element_type type;
  std::int64_t group_stride = 0, output_stride = 0, input_stride = 0;  ///< The last two are within a group.
  std::array<std::int64_t, 3> tap_strides{};

  [[nodiscard]] constexpr std::int64_t offset_of(const point& tap) const {
    return tap[0] * tap_strides[0] + tap[1] * tap_strides[1] + tap[2] * tap_strides[2];
  }
};

/// A number for each of the output's channels or, with a stride of 0, one number for all. If it has no type, there are
/// none.
struct channel_numbers {
  const void* data = nullptr;
  element_type type;
  std::int64_t stride = 0;
  std::int64_t last = 0;  ///< A copy of the output may have further channels, which take this one's number.

  [[nodiscard]] constexpr bool exists() const { return type.bits != 0; }
  [[nodiscard]] constexpr std::int64_t offset_of(std::int64_t channel) const {
    return std::min(channel, last) * stride;
  }

  [[nodiscard]] __device__ float real(std::int64_t channel, float otherwise) const {
    return exists() ? load_scale(data, type, offset_of(channel)) : otherwise;
  }

  [[nodiscard]] __device__ std::int32_t integer(std::int64_t channel) const {
    return exists() ? load_integer(data, type, offset_of(channel)) : 0;
  }
};

struct convolution {
  convolution_task task = convolution_task::gather;
  image input, output;
  filter weights;
  windows over;
  std::int64_t groups = 1;

  channel_numbers bias, input_scale, input_zero_point, weight_scales, weight_zero_points;
  dnn::activation_function activation = dnn::activation_function::none;
  float output_scale = 1, output_zero_point = 0;

  [[nodiscard]] constexpr std::int64_t group_inputs() const { return input.channels / groups; }
  [[nodiscard]] constexpr std::int64_t group_outputs() const { return output.channels / groups; }
  [[nodiscard]] constexpr std::int64_t taps() const { return volume_of(over.kernel); }

  [[nodiscard]] constexpr std::int64_t first_weight_of(std::int64_t output_channel) const {
    return output_channel / group_outputs() * weights.group_stride +
           output_channel % group_outputs() * weights.output_stride;
  }

  /// How many phases a scatter has along each axis. A gather has one.
  [[nodiscard]] constexpr point phases() const {
    if (task != convolution_task::scatter) return {1, 1, 1};
    const auto along = [&](int axis) { return std::min(over.strides[axis], output.extents[axis]); };
    return {along(0), along(1), along(2)};
  }

  /// Whether the output is the integer sum itself.
  [[nodiscard]] constexpr bool keeps_integer_sums() const {
    return output.type == data_type::s32 && !input_scale.exists() && !weight_scales.exists() && !bias.exists() &&
           activation == dnn::activation_function::none && output_scale == 1 && output_zero_point == 0;
  }

  [[nodiscard]] factor_types input_types() const { return {input.type, input_zero_point.type}; }
  [[nodiscard]] factor_types weight_types() const { return {weights.type, weight_zero_points.type}; }

  [[nodiscard]] bool is_depthwise() const { return groups == input.channels && groups == output.channels; }

  /// Whether it has at most two spatial axes, and few enough windows and channels to count in 32 bits.
  [[nodiscard]] bool is_flat_and_numbered() const {
    return input.extents[0] == 1 && output.extents[0] == 1 && over.kernel[0] == 1 && over.pads_begin[0] == 0 &&
           std::max(output.size() / output.channels, output.channels) <= 1 << 30;
  }

  /// Whether an output is just its sum, plus any bias, through the activation.
  [[nodiscard]] bool has_plain_floats() const { return !is_integer(input.type) && output_scale == 1; }
};

// These kernels are not GEMMs.

/// This takes any gather or scatter.
bound_launch<convolution> plan_direct_convolution(const tensor_checks& require, const convolution& shape);

// These follow an implicit GEMM of floats, and remove the NaNs that came of its padding, or of merging so many groups.
bound_launch<convolution> plan_padding_repair(const convolution& shape);
bound_launch<convolution> plan_merging_repair(const tensor_checks& require, const convolution& shape,
                                              std::int64_t merged);

/// Copies the input to an output of its type whose channels are whole packs. An output's group takes the input's at
/// each tap down the window's first column, and then zeros. It is for an input whose channels are contiguous, or are
/// few.
bound_launch<convolution> plan_channel_copy(const tensor_checks& require, const convolution& shape);

/// The sums of a gather or a scatter, with a pixel for each window, and in that the channels of each phase. If there
/// are none, they count as zeros.
struct phase_sums {
  image sums;
  convolution common;
};

/// Finishes those sums as plain floats, and stores them in the output. Only zeros can take packs.
bound_launch<phase_sums> plan_spreading(const tensor_checks& require, const convolution& shape, bool takes_packs);

/// In place of the weights, a correlation writes f32 sums whose axes are part, tap, input within a group, and output.
struct direct_correlation {
  std::int64_t parts;
  bound_launch<convolution> launch;
  bool are_inputs_fastest = false;  ///< The axes are then part, output, tap, and input within a group.
  bool mends_padding = false;       ///< It needs no launch after it to remove NaNs.
};

/// This takes any correlation.
direct_correlation plan_direct_correlation(const planner& plan, const convolution& shape);

}  // namespace gantry::detail
