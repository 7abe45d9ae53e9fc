// Checks the attributes and layouts of Quantize or Dequantize, and turns them into a conversion.
#pragma once

#include <gantry/dnn/quantize.hpp>

#include "kernels/convert/conversion.hpp"
#include "kernels/core/checks.hpp"

namespace gantry::detail {

[[nodiscard]] dimensions checked_scales_shape(const checks& require, const dnn::quantization_attributes& attributes,
                                              const dimensions& src_shape);

/// Scales and zero points that the attributes hold are laid out as dense f32 and s32.
[[nodiscard]] conversion checked_quantization(const checks& require, conversion_kind kind,
                                              const dnn::quantization_attributes& attributes, const tensor_layout& src,
                                              const tensor_layout& dst, std::optional<tensor_layout> scales,
                                              std::optional<tensor_layout> zps);

}  // namespace gantry::detail
