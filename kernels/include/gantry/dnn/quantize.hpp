// Quantize: dst = saturate(round(src / scale + zp)). Dequantize: dst = (src - zp) scale. Both compute in f32.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

#include <optional>
#include <vector>

namespace gantry::dnn {

/// Which elements share a scale: all, those at one index of `axis`, or each `block_size` in a row along `axis`.
enum class quantization_type { per_tensor, per_channel, per_block };

/// When Quantize adds the zero point: as oneDNN does, or as ONNX does. Ties differ where it is odd.
enum class zero_point_order { before_rounding, after_rounding };

struct quantization_attributes {
  quantization_type qtype = quantization_type::per_tensor;
  std::int64_t axis = 1;  ///< Negative counts from the end.
  std::int64_t block_size = 0;

  // In the order of a dense tensor of scales_shape(). Leave both empty where they are on the device.
  std::vector<float> scales;
  std::vector<std::int64_t> zps;  ///< For integers. Empty means 0.

  zero_point_order zp_order = zero_point_order::before_rounding;
  overflow_mode overflow = overflow_mode::saturate;  ///< Into 8-bit floats.
};

/// Of the scales, and of the zero points: [1], [channels], or src's shape with the blocks in place of `axis`.
[[nodiscard]] dimensions scales_shape(const quantization_attributes& attributes, const dimensions& src_shape);

// In each plan, `scales` and `zps` are for those that are on the device. A plan whose attributes hold more than one
// scale copies them there when it is made, and a graph that captures it keeps that copy.

class quantize_plan : public plan {
 public:
  quantize_plan(const quantization_attributes& attributes, const tensor_layout& src, const tensor_layout& dst,
                const std::optional<tensor_layout>& scales = {}, const std::optional<tensor_layout>& zps = {});

  void run(const context& on, input_pointer src, output_pointer dst, input_pointer scales = {},
           input_pointer zps = {}) const;
};

class dequantize_plan : public plan {
 public:
  dequantize_plan(const quantization_attributes& attributes, const tensor_layout& src, const tensor_layout& dst,
                  const std::optional<tensor_layout>& scales = {}, const std::optional<tensor_layout>& zps = {});

  void run(const context& on, input_pointer src, output_pointer dst, input_pointer scales = {},
           input_pointer zps = {}) const;
};

/// Quantize with scales that it computes and writes: each group's largest magnitude over the largest value of dst's
/// type. e8m0 scales follow the MX rule, which divides by the largest power of two instead, and rounds down.
class quantize_to_fit_plan : public plan {
 public:
  quantize_to_fit_plan(const quantization_attributes& attributes, const tensor_layout& src, const tensor_layout& dst,
                       const tensor_layout& scales);

  void run(const context& on, input_pointer src, output_pointer dst, output_pointer scales) const;
};

// Each plans for the stream's device, and runs.

void quantize(const context& on, const quantization_attributes& attributes, const const_tensor_view& src,
              const tensor_view& dst, const std::optional<const_tensor_view>& scales = {},
              const std::optional<const_tensor_view>& zps = {});

void dequantize(const context& on, const quantization_attributes& attributes, const const_tensor_view& src,
                const tensor_view& dst, const std::optional<const_tensor_view>& scales = {},
                const std::optional<const_tensor_view>& zps = {});

void quantize_to_fit(const context& on, const quantization_attributes& attributes, const const_tensor_view& src,
                     const tensor_view& dst, const tensor_view& scales);

}  // namespace gantry::dnn
