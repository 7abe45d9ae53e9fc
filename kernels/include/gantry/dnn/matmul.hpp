/// \file
/// Matrix multiplication of tensors, with a fused epilogue and quantised inputs.
#pragma once

#include <gantry/core/plan.hpp>
#include <gantry/dnn/activation.hpp>

namespace gantry::dnn {

struct matmul_attributes {
  bool transpose_a = false;  ///< Swaps the last two axes of src. Both flags are ignored for an operand of rank 1.
  bool transpose_b = false;
  /// Beside a 16-bit src, this many weights of 4 or 8 bits along K share a scale: a multiple of 16, or 0 for all.
  /// Between 8-bit floats, both inputs have an f32 scale for each such block of K, and for each row or each as many
  /// rows.
  std::int64_t block_size = 0;

  float scale = 1;
  activation_function activation = activation_function::none;
  float dst_scale = 1;
  std::int64_t dst_zp = 0;  ///< The zero point of an integer dst.

  bool allow_tf32 = false;         ///< Lets f32 inputs lose all but 10 bits of their mantissas.
  bool fast_accumulation = false;  ///< Lets sums of 8-bit floats stay in Hopper's accumulators, which keep fewer bits.
};

/// An input with scales or zero points stands for (value - zp) scale. Each of those tensors has one of three forms. It
/// holds a single value, or it is a vector with a value for each of M or of N, or it has the input's axes, with 1 or
/// the count of blocks in place of K.
template <class As>
struct matmul_operands {
  typename As::input src, weights;
  typename As::output dst;
  typename As::optional_input bias{};  ///< This is broadcast to dst.
  typename As::optional_input src_scales{}, src_zps{};
  typename As::optional_input weight_scales{}, weight_zps{};
  static constexpr std::array names{"src",        "weights", "dst",           "bias",
                                    "src_scales", "src_zps", "weight_scales", "weight_zps"};
};

[[nodiscard]] dimensions matmul_shape(const matmul_attributes& attributes, const dimensions& src,
                                      const dimensions& weights);

/// Returns the layout in which the kernels read these weights fastest: contiguous along K, with each row aligned to 16
/// bytes. To prepack weights, `cast` them to this layout once. Their scales and zero points stay as they are.
[[nodiscard]] tensor_layout prepacked_layout(const matmul_attributes& attributes, const tensor_layout& weights);

/// Computes dst = activation(scale src weights + bias) / dst_scale + dst_zp, where src is M by K and weights are K by
/// N. Axes before the last two are batches, and broadcast as in NumPy. bias may be dst itself, which adds a residual in
/// place.
struct matmul_op : tensor_operation<matmul_attributes, matmul_operands> {
  static constexpr const char* name = "matmul";
};
using matmul_layouts = matmul_op::layouts;
using matmul_plan = plan<matmul_op>;
inline constexpr one_line_call<matmul_op> matmul;

}  // namespace gantry::dnn
