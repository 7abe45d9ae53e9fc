/// \file
/// The matmul of a mixture of experts, in which each group of rows has weights of its own. `offsets` holds an s32 for
/// each group, which is the row at which it ends. They stay on the device and are clamped to the rows, and a group may
/// be empty.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct grouped_matmul_attributes {
  bool transpose_b = false;     ///< If so, the weights are [groups, N, K], and otherwise [groups, K, N].
  std::int64_t block_size = 0;  ///< For 8-bit floats with scales, as in matmul.
};

template <class As>
struct grouped_matmul_operands {
  typename As::input src;  ///< Its shape is [rows, K].
  typename As::input weights, offsets;
  typename As::output dst;  ///< Its shape is [rows, N]. Rows past the last group get zeros.
  typename As::optional_input src_scales, weight_scales;
  static constexpr std::array names{"src", "weights", "offsets", "dst", "src_scales", "weight_scales"};
};

/// Multiplies each group of src's rows by that group's weights.
struct grouped_matmul_op : tensor_operation<grouped_matmul_attributes, grouped_matmul_operands> {
  static constexpr const char* name = "grouped_matmul";
};
using grouped_matmul_plan = plan<grouped_matmul_op>;
inline constexpr one_line_call<grouped_matmul_op> grouped_matmul;

template <class As>
struct grouped_matmul_backward_data_operands {
  typename As::input diff_dst, weights, offsets;
  typename As::output diff_src;
  static constexpr std::array names{"diff_dst", "weights", "offsets", "diff_src"};
};

/// Computes the gradient of grouped_matmul's src.
struct grouped_matmul_backward_data_op
    : tensor_operation<grouped_matmul_attributes, grouped_matmul_backward_data_operands> {
  static constexpr const char* name = "grouped_matmul_backward_data";
};
using grouped_matmul_backward_data_plan = plan<grouped_matmul_backward_data_op>;
inline constexpr one_line_call<grouped_matmul_backward_data_op> grouped_matmul_backward_data;

template <class As>
struct grouped_matmul_backward_weights_operands {
  typename As::input src, diff_dst, offsets;
  typename As::output diff_weights;  ///< An empty group gets zeros.
  static constexpr std::array names{"src", "diff_dst", "offsets", "diff_weights"};
};

/// Computes the gradient of grouped_matmul's weights.
struct grouped_matmul_backward_weights_op
    : tensor_operation<grouped_matmul_attributes, grouped_matmul_backward_weights_operands> {
  static constexpr const char* name = "grouped_matmul_backward_weights";
};
using grouped_matmul_backward_weights_plan = plan<grouped_matmul_backward_weights_op>;
inline constexpr one_line_call<grouped_matmul_backward_weights_op> grouped_matmul_backward_weights;

}  // namespace gantry::dnn
