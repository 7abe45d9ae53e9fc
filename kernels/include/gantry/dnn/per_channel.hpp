// BiasAdd and PReLU, which have a number for each channel. dst may be src.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>
#include <gantry/dnn/data_format.hpp>

namespace gantry::dnn {

struct bias_add_attributes {
  dnn::data_format data_format = data_format::nxc;
};

/// dst = src + bias, where bias has the shape [C].
class bias_add_plan : public plan {
 public:
  bias_add_plan(const bias_add_attributes& attributes, const tensor_layout& src, const tensor_layout& bias,
                const tensor_layout& dst);

  void run(const context& on, input_pointer src, input_pointer bias, output_pointer dst) const;
};

/// diff_bias = each channel's sum of diff_dst.
class bias_add_backward_plan : public plan {
 public:
  bias_add_backward_plan(const bias_add_attributes& attributes, const tensor_layout& diff_dst,
                         const tensor_layout& diff_bias);

  void run(const context& on, input_pointer diff_dst, output_pointer diff_bias) const;
};

void bias_add(const context& on, const bias_add_attributes& attributes, const const_tensor_view& src,
              const const_tensor_view& bias, const tensor_view& dst);

void bias_add_backward(const context& on, const bias_add_attributes& attributes, const const_tensor_view& diff_dst,
                       const tensor_view& diff_bias);

struct prelu_attributes {
  dnn::data_format data_format = data_format::nxc;

  /// Whether a slope of rank 1 follows the channels, or the last axis. Any other broadcasts to src as in NumPy.
  bool per_channel_broadcast = true;
};

/// dst = src where that is above 0, and else slope src.
class prelu_plan : public plan {
 public:
  prelu_plan(const prelu_attributes& attributes, const tensor_layout& src, const tensor_layout& slope,
             const tensor_layout& dst);

  void run(const context& on, input_pointer src, input_pointer slope, output_pointer dst) const;
};

/// Its workspace holds a float for each element of src. diff_src may be diff_dst.
class prelu_backward_plan : public plan {
 public:
  prelu_backward_plan(const prelu_attributes& attributes, const tensor_layout& src, const tensor_layout& slope,
                      const tensor_layout& diff_dst, const tensor_layout& diff_src, const tensor_layout& diff_slope);

  void run(const context& on, input_pointer src, input_pointer slope, input_pointer diff_dst, output_pointer diff_src,
           output_pointer diff_slope) const;
};

void prelu(const context& on, const prelu_attributes& attributes, const const_tensor_view& src,
           const const_tensor_view& slope, const tensor_view& dst);

void prelu_backward(const context& on, const prelu_attributes& attributes, const const_tensor_view& src,
                    const const_tensor_view& slope, const const_tensor_view& diff_dst, const tensor_view& diff_src,
                    const tensor_view& diff_slope);

}  // namespace gantry::dnn
