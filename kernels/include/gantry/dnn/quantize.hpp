/// \file
/// Quantisation with scales and zero points.
#pragma once

#include <gantry/core/plan.hpp>

#include <vector>

namespace gantry::dnn {

/// Which elements share a scale: all of them, those at one index of `axis`, or each `block_size` in a row along `axis`.
enum class quantization_type { per_tensor, per_channel, per_block };

/// Whether Quantize adds the zero point before it rounds, as oneDNN does, or after, as ONNX does. Ties differ where the
/// zero point is odd.
enum class zero_point_order { before_rounding, after_rounding };

struct quantization_attributes {
  quantization_type qtype = quantization_type::per_tensor;
  std::int64_t axis = 1;  ///< A negative axis counts from the end.
  std::int64_t block_size = 0;

  // These are in the order of a dense tensor of scales_shape(). Leave both empty if the scales are on the device.
  std::vector<float> scales;
  std::vector<std::int64_t> zps;  ///< Only integer types have zero points. Empty means 0.

  zero_point_order zp_order = zero_point_order::before_rounding;
  overflow_mode overflow = overflow_mode::saturate;  ///< This applies when dst is an 8-bit float.

  /// Above 1, a block is a tile of the last two axes, with this many along the one that is not `axis`. It takes 8-bit
  /// floats, and scales that are a tensor of f32.
  std::int64_t second_block_size = 1;
};

/// Returns the shape of the scales and of the zero points: [1], [channels], or src's shape with the count of blocks in
/// place of each axis that has blocks.
[[nodiscard]] dimensions scales_shape(const quantization_attributes& attributes, const dimensions& src_shape);

// The operands `scales` and `zps` are for values that are on the device. A plan whose attributes hold more than one
// scale copies them there when it is made, and a graph that captures the plan keeps that copy.

template <class As>
struct quantization_operands {
  typename As::input src;
  typename As::output dst;
  typename As::optional_input scales, zps;
  static constexpr std::array names{"src", "dst", "scales", "zps"};
};

/// Computes dst = saturate(round(src / scale + zp)), in f32.
struct quantize_op : tensor_operation<quantization_attributes, quantization_operands> {
  static constexpr const char* name = "quantize";
};
using quantize_plan = plan<quantize_op>;
inline constexpr one_line_call<quantize_op> quantize;

/// Computes dst = (src - zp) scale, in f32.
struct dequantize_op : tensor_operation<quantization_attributes, quantization_operands> {
  static constexpr const char* name = "dequantize";
};
using dequantize_plan = plan<dequantize_op>;
inline constexpr one_line_call<dequantize_op> dequantize;

template <class As>
struct quantize_to_fit_operands {
  typename As::input src;
  typename As::output dst, scales;
  static constexpr std::array names{"src", "dst", "scales"};
};

/// Quantises with scales that it computes and writes. Each is its group's largest magnitude divided by the largest
/// value of dst's type. e8m0 scales follow the MX rule, which divides by the largest power of two instead, and rounds
/// down.
struct quantize_to_fit_op : tensor_operation<quantization_attributes, quantize_to_fit_operands> {
  static constexpr const char* name = "quantize_to_fit";
};
using quantize_to_fit_plan = plan<quantize_to_fit_op>;
inline constexpr one_line_call<quantize_to_fit_op> quantize_to_fit;

}  // namespace gantry::dnn
